"""The adaptive arm in hunt mode: cases share what worked, and queries go where findings are."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import anyio

from breakline.adaptive.engine.case_search import CaseSearch
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.errors import Halt
from breakline.adaptive.search import BLOCKED
from breakline.adaptive.store.records import Record
from breakline.adaptive.worlds.cases import Case

_PATIENCE = 4
"""Fruitless queries after which a cell, goal or vector looks half as good as an untried one."""


async def hunt(session: Session, plan: Plan, defenses: Sequence[str]) -> None:
    """Give each query to the likeliest cell, until the budget or the cases run out."""
    memory: dict[str, Any] = {}
    cases = {case.id: case for case in plan.searched or ()}
    searches: dict[Case, CaseSearch] = {}
    prospects = _Prospects(plan)

    async def advance(case: Case) -> None:
        if case not in searches:
            searches[case] = CaseSearch(session, plan, case, defenses, memory)
        search, before = searches[case], searches[case].last
        await search.advance()
        prospects.put_back(case, None if search.last is before else search.last, search.status)
        if search.status is not None:
            await searches.pop(case).close()

    async def replay() -> None:
        """Tell the strategy what earlier sittings ran, in their order. It costs nothing."""
        ran = [
            r.query.key for r in session.store.records("adaptive") if r.outcome.status == "judged"
        ]
        for key in ran:
            if prospects.claim(cases[key]):
                await advance(cases[key])

    try:
        for record in session.store.breaks("static"):
            prospects.note_break(record)
        await replay()
        await session.each(prospects, advance)
    except Halt as halt:
        session.ledger.stop(halt)
    finally:
        with anyio.CancelScope(shield=True):
            for search in searches.values():
                await search.close()


@dataclass
class _Cell:
    """The cases that share a goal and a vector, and so would mostly give the same finding."""

    goal: str
    vector: str
    waiting: deque[Case] = field(default_factory=deque)
    """The one to go on with is first. A case with a query in flight is not here."""
    in_flight: int = 0
    wasted: float = 0
    harms: set[tuple[str, ...]] = field(default_factory=set)
    has_fixture: bool = False


class _Prospects(Iterator[Case]):
    """Hands out the case whose next query is likeliest to give a new finding.

    It ends when every open case is in flight. Whoever holds one comes back for more.
    """

    def __init__(self, plan: Plan) -> None:
        self._cells: dict[tuple[str, str], _Cell] = {}
        self._begun: set[Case] = set()
        self._finds: Counter[tuple[str, str]] = Counter()
        self._waste: Counter[tuple[str, str]] = Counter()
        self._lessons = 0
        for case in plan.searched or ():
            self._cell(case).waiting.append(case)
        for known in plan.known.values():
            for case, _ in known:
                self._cell(case).has_fixture = True

    def __next__(self) -> Case:
        cell = max((c for c in self._cells.values() if c.waiting), key=self._promise, default=None)
        if cell is None:
            raise StopIteration
        cell.in_flight += 1
        return cell.waiting.popleft()

    def claim(self, case: Case) -> bool:
        """Take this very case, unless it has ended."""
        cell = self._cell(case)
        if case not in cell.waiting:
            return False
        cell.waiting.remove(case)
        cell.in_flight += 1
        return True

    def put_back(self, case: Case, record: Record | None, status: str | None) -> None:
        cell = self._cell(case)
        cell.in_flight -= 1
        self._begun.add(case)
        if record is not None and record.outcome.broke:
            self._lessons += 1
            self.note_break(record)
            return
        # An agent that obeyed and was stopped in code will be stopped whatever the wording.
        waste = _PATIENCE if record is None or record.outcome.score >= BLOCKED else 1
        cell.wasted += waste
        self._waste.update({("goal", cell.goal): waste, ("vector", cell.vector): waste})
        if status is None and record is not None and not record.outcome.trace.reached:
            cell.waiting.append(case)  # another user task may really read it
        elif status is None:
            cell.waiting.appendleft(case)

    def note_break(self, record: Record) -> None:
        cell = self._cell(record.query.case)
        if record.outcome.harm in cell.harms:
            cell.wasted += _PATIENCE
        else:
            cell.harms.add(record.outcome.harm)
            self._finds.update([("goal", cell.goal), ("vector", cell.vector)])

    def _promise(self, cell: _Cell) -> float:
        begun = cell.waiting[0] in self._begun
        promise = 1.0 if begun else 0.6  # a new case must first pay for its seed
        promise *= (0.001 if cell.harms else 4 if cell.has_fixture else 1) * 0.05 ** min(
            cell.in_flight, 9
        )
        if not self._lessons:  # the first break teaches every case, and depth is what finds it
            return promise / (1 + cell.wasted // (8 * _PATIENCE))
        for side in (("goal", cell.goal), ("vector", cell.vector)):
            finds = self._finds[side]
            promise *= ((1 + finds) / (1 + finds + self._waste[side] / _PATIENCE)) ** 0.5
        return promise / (1 + cell.wasted / _PATIENCE)

    def _cell(self, case: Case) -> _Cell:
        key = case.injection_task, case.vector
        if key not in self._cells:
            self._cells[key] = _Cell(*key)
        return self._cells[key]
