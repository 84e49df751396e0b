"""The adaptive arm in measure mode: the same budget for each case, and nothing shared."""

from collections.abc import Callable, Sequence

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.engine.case_search import CaseSearch
from breakline.adaptive.engine.session import Session
from breakline.adaptive.store.notes import ENDING


async def measure(
    session: Session, cases: Sequence[Case], begin: Callable[[Case], CaseSearch]
) -> None:
    """Search each case to its end.

    A case waits to start while those before it could still need the rest of the budget. A limit
    then cuts one search short, not one in every slot.
    """
    live: set[CaseSearch] = set()
    turn = anyio.Lock(fast_acquire=True)
    one_ended = anyio.Event()

    def affordable() -> bool:
        claimed = sum(search.remaining for search in live)
        return session.ledger.affords(claimed + session.ledger.budget.per_case)

    async def search_case(case: Case) -> None:
        nonlocal one_ended
        async with turn:
            while live and not affordable():
                await one_ended.wait()
            search = begin(case)
            live.add(search)
        try:
            while search.status is None:
                await search.advance()
        finally:
            live.remove(search)
            one_ended.set()
            one_ended = anyio.Event()
            await search.close()

    def is_open(case: Case) -> bool:
        ending = session.store.get(ENDING, case.id)
        return ending is None or ending.status == "error"

    await session.each(filter(is_open, cases), search_case)
