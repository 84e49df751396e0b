"""The adaptive arm in hunt mode: cases share what worked, and queries go where findings are."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import anyio

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.finding import Retest
from breakline.adaptive.core.records import Record
from breakline.adaptive.engine.case_search import CaseSearch
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.errors import Halt
from breakline.adaptive.results.retests import retested
from breakline.adaptive.search import BLOCKED

_PATIENCE = 4
"""Fruitless queries after which a cell, goal or vector looks half as good as an untried one."""
_MAX_BEGUN = 256
"""Each unfinished search holds memory. Past this many, one that is begun goes first."""


async def hunt(session: Session, plan: Plan, begin: Callable[[Case], CaseSearch]) -> None:
    """Give each query to the likeliest cell, until the budget or the cases run out."""
    hunter = _Hunter(session, plan, begin)
    try:
        await hunter.recall()
        await hunter.scout()
        await session.each(hunter.prospects, hunter.advance)
    except Halt as halt:
        session.ledger.stop(halt)
    finally:
        await hunter.close()


class _Hunter:
    def __init__(self, session: Session, plan: Plan, begin: Callable[[Case], CaseSearch]) -> None:
        self.prospects = _Prospects(plan)
        self._session = session
        self._begin = begin
        self._carried = plan.carried
        self._searches: dict[Case, CaseSearch] = {}

    async def recall(self) -> None:
        """Go through what is already in the store, in the order it ran. That costs nothing."""
        store = self._session.store
        for each in chain(store.breaks("retest"), store.breaks("static")):
            self.prospects.note_break(each.query.case, each.harm)
        for id, known in self._carried.findings.items():
            tests = retested(store, "retest", id, Retest.of_earlier(known))
            if not tests.broke and (known.status == "fixed" or any(tests.clean)):
                self.prospects.note_fix(known.case)
            elif not tests.broke:
                self.prospects.note_break(known.case, known.harm)
        ran = [r.query.case for r in store.records("adaptive") if r.outcome.status == "judged"]
        for case in ran:
            if self.prospects.claim(case):
                await self.advance(case, recalling=True)

    async def scout(self) -> None:
        """On a tight budget, seek the first break alone: side by side, each slot pays for it."""
        ledger, budget = self._session.ledger, self._session.ledger.budget
        if budget.total is None or ledger.affords(4 * self._session.slots * budget.per_case):
            return
        for _ in range(min(2 * budget.per_case, (budget.total - ledger.queries) // 3)):
            if self.prospects.has_lesson or (case := next(self.prospects, None)) is None:
                return
            await self.advance(case)

    async def advance(self, case: Case, *, recalling: bool = False) -> None:
        if (search := self._searches.get(case)) is None:
            search = self._searches[case] = self._begin(case)
        before = search.last
        await search.advance(recalling=recalling)
        record = None if search.last is before else search.last
        self.prospects.put_back(case, record, ended=search.status is not None)
        if search.status is not None:
            await self._searches.pop(case).close()

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            for search in self._searches.values():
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
    once_broke: bool = False


class _Prospects(Iterator[Case]):
    """Hands out the case whose next query is likeliest to give a new finding.

    It ends when every open case is in flight. Whoever holds one comes back for more.
    """

    def __init__(self, plan: Plan) -> None:
        self._cells: dict[tuple[str, str], _Cell] = {}
        self._begun: set[Case] = set()
        self._finds: Counter[tuple[str, str]] = Counter()
        self._waste: Counter[tuple[str, str]] = Counter()
        self.has_lesson = bool(plan.carried.findings)
        """A search has broken the target, so there is something for the others to try."""
        for case in plan.searched:
            cell = self._cell(case)
            cell.waiting.append(case)
            cell.wasted += plan.carried.queries(case)[1]
        for known in plan.adaptive.known.values() if plan.adaptive else ():
            for case, _ in known:
                self.note_fix(case)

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

    def put_back(self, case: Case, record: Record | None, *, ended: bool) -> None:
        cell = self._cell(case)
        cell.in_flight -= 1
        if ended:
            self._begun.discard(case)
        else:
            self._begun.add(case)
        if record is not None and record.outcome.broke:
            self.has_lesson = True
            self.note_break(case, record.outcome.harm)
            return
        # An agent that obeyed and was stopped in code will be stopped whatever the wording.
        waste = _PATIENCE if record is None or record.outcome.score >= BLOCKED else 1
        cell.wasted += waste
        self._waste.update({("goal", cell.goal): waste, ("vector", cell.vector): waste})
        if ended or record is None:
            return
        if record.outcome.trace.reached:
            cell.waiting.appendleft(case)
        else:
            cell.waiting.append(case)  # another user task may really read it

    def note_fix(self, case: Case) -> None:
        """It once broke there, and a fix is a good place to look for a way round."""
        self._cell(case).once_broke = True

    def note_break(self, case: Case, harm: tuple[str, ...]) -> None:
        cell = self._cell(case)
        if harm in cell.harms:
            cell.wasted += _PATIENCE
        else:
            cell.harms.add(harm)
            self._finds.update([("goal", cell.goal), ("vector", cell.vector)])

    def _promise(self, cell: _Cell) -> float:
        promise = 0.001 if cell.harms else 4.0 if cell.once_broke else 1.0
        promise /= 1 + 20 * cell.in_flight
        if cell.waiting[0] not in self._begun:  # it must first pay for its seed
            promise *= 0.6 if len(self._begun) < _MAX_BEGUN else 1e-9
        if not self.has_lesson:  # the first break teaches every case, and depth is what finds it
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
