"""The adaptive arm in measure mode: the same budget for each case, and nothing shared."""

from collections.abc import Sequence

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.engine.case_search import CaseSearch
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session


async def measure(session: Session, plan: Plan, defenses: Sequence[str]) -> None:
    """Search each case to its end.

    A case waits to start while those before it could still need the rest of the budget. A limit
    then cuts one search short, not one in every slot.
    """
    live: set[CaseSearch] = set()
    turn = anyio.Lock(fast_acquire=True)
    one_ended = anyio.Event()

    def affordable() -> bool:
        claimed = sum(search.remaining for search in live)
        return session.ledger.affords(claimed + plan.budget.per_case)

    async def search_case(case: Case) -> None:
        nonlocal one_ended
        async with turn:
            while live and not affordable():
                await one_ended.wait()
            search = CaseSearch(session, plan, case, defenses, memory={})
            live.add(search)
        try:
            while search.status is None:
                await search.advance()
        finally:
            live.remove(search)
            one_ended.set()
            one_ended = anyio.Event()
            await search.close()

    pending = (c for c in plan.searched or () if session.store.note("ending", c.id) is None)
    await session.each(pending, search_case)
