"""The adaptive arm in hunt mode: cases share what worked."""

from collections.abc import Sequence
from typing import Any

from breakline.adaptive.engine.case_search import CaseSearch
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.worlds.cases import Case


async def hunt(session: Session, plan: Plan, defenses: Sequence[str]) -> None:
    memory: dict[str, Any] = {}

    async def search_case(case: Case) -> None:
        search = CaseSearch(session, plan, case, defenses, memory)
        try:
            while search.status is None:
                await search.advance()
        finally:
            await search.close()

    await session.each(plan.searched or (), search_case)
