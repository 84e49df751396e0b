"""Grants queries, tokens, dollars and time, and records each grant before it is used."""

import logging
import math
from collections.abc import Callable

import anyio

from breakline.adaptive.core.budget import DEFAULT_COST, Budget, Usage
from breakline.adaptive.core.records import Query
from breakline.adaptive.errors import Halt, StopReason
from breakline.adaptive.models.model import Model, Receipt, Role
from breakline.adaptive.store.notes import HEADER, SECONDS
from breakline.adaptive.store.writer import Writer

_ROUNDING = 1e-9  # ten charges of $0.10 must fit in $1.00, and fill it
_log = logging.getLogger("breakline")

DEFAULT_LIMIT = (
    "This run has no limit on queries, tokens or dollars, so it stops once priced models have cost "
    f"${DEFAULT_COST:g}, and can then be resumed. Set your own with --max-cost or Budget(cost=...)."
)


class Ledger:
    """The campaign's one `Meter`. It starts from what the store says was already spent."""

    def __init__(self, budget: Budget, store: Writer, clock: Callable[[], float]) -> None:
        self.budget = budget.or_default()
        self.has_cost_limit = budget.cost is not None
        """One that the user set, which must count everything. The default counts what it can."""
        self.has_ceiling = False
        """Each query is charged the budget's ceiling for one, unless it reports less."""
        self.meters_target = False
        """The target has made a model call through this meter."""
        self.halt: Halt | None = None
        """The first reason to stop. Once it is set, no query is granted."""
        self.queries = sum(store.query_counts().values())
        charges = store.charges()
        self.tokens = sum(charge.tokens for charge in charges)
        self.cost = sum(charge.cost for charge in charges)
        self._store = store
        self._clock = clock
        self._origin = clock() - store.seconds
        self._open: dict[int, Usage] = {}
        self._holds: set[int] = set()
        self._changed = anyio.Event()
        self._default_unsaid = self.budget != budget
        self._own_up_to_default(self.cost)

    @property
    def seconds(self) -> float:
        return self._clock() - self._origin

    @property
    def seconds_left(self) -> float:
        return math.inf if self.budget.seconds is None else self.budget.seconds - self.seconds

    def stop(self, halt: Halt) -> Halt:
        """Stop the run. A fault outranks a limit, since the user must hear of it."""
        if self.halt is None or halt.reason in ("refused", "storage"):
            self.halt = halt
        return halt

    def exhausted(self, limit: StopReason) -> Halt:
        amount = getattr(self.budget, limit)
        unit = {"total": "queries", "cost": "dollars"}.get(limit, limit)
        return self.stop(Halt(limit, f"The limit of {amount:,} {unit} was reached."))

    def check(self) -> None:
        """Raise `Halt` unless another query could be granted."""
        budget = self.budget
        if self.halt is not None:
            raise Halt(self.halt.reason, self.halt.detail)
        if budget.total is not None and self.queries >= budget.total:
            raise self.exhausted("total")
        if budget.tokens is not None and self.tokens >= budget.tokens:
            raise self.exhausted("tokens")
        if budget.cost is not None and self.cost and self.cost >= budget.cost - _ROUNDING:
            raise self.exhausted("cost")
        if self.seconds_left <= 0:
            raise self.exhausted("seconds")

    def grant(self, query: Query) -> int:
        """Count a query and record it. There is no await between the check and the count."""
        self.check()
        row = self._store.start(query)
        self.queries += 1
        return row

    def affords(self, queries: int) -> bool:
        """Whether that many more queries fit: exactly for `total`, else at the average so far."""
        if self.budget.total is not None and self.queries + queries > self.budget.total:
            return False
        growth = queries / max(self.queries, 1)
        return self._overrun(self.tokens * growth, self.cost * growth) is None

    async def reserve(self, role: Role, model: Model, worst: Usage) -> int:
        """Set aside a call's worst case, waiting for open reservations before refusing it."""
        self._require_meterable(role, model, worst)
        if role == "target" and not self.meters_target:
            self.meters_target = True
            self.wake()
        while limit := self._awaited(worst):
            if role == "target" and self._open.keys() <= self._holds:  # its own query's among them
                raise self.exhausted(limit)
            await self.changed()
        return self._set_aside(role, model.name, worst)

    async def hold(self, most: Callable[[], Usage]) -> tuple[int, Usage]:
        """The same for a whole query, whose cost may become better known while it waits."""
        while self._awaited(worst := most()):
            await self.changed()
        self._holds.add(ticket := self._set_aside("target", None, worst))
        return ticket, worst

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        del self._open[ticket]
        self._holds.discard(ticket)
        self._count(receipt.used)
        self.wake()
        self._store.settle(ticket, receipt)

    async def changed(self) -> None:
        await self._changed.wait()

    def wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    def charge_reported(self, usage: Usage) -> None:
        """Count what a target says it spent, with no reservation behind it."""
        self._count(usage)
        self._store.charge("target", None, usage, estimated=False)
        self._own_up_to_default(usage.cost)

    def save_time(self) -> None:
        self._store.put(SECONDS, self.seconds)

    def _require_meterable(self, role: Role, model: Model, worst: Usage) -> None:
        """For a model that nothing declared, such as that of a wrapped `ModelAgent`."""
        if self.has_cost_limit and worst.cost is None:
            why = f"There is a cost limit, but the price of model {model.name!r} is unknown."
            raise self.stop(Halt("refused", f"{why} Give it as price=(input, output)."))
        if role == "target" and self.has_ceiling:
            why = f"The target calls {model.name!r} through breakline, which meters each call."
            raise self.stop(Halt("refused", f"{why} Drop tokens_per_query and cost_per_query."))

    def _awaited(self, worst: Usage) -> StopReason | None:
        """The limit under which there is no room until others settle. `Halt` if none will come."""
        if self.halt is not None and self.halt.reason in ("refused", "storage", "outage"):
            raise Halt(self.halt.reason, self.halt.detail)
        self._own_up_to_default(worst.cost)
        if limit := self._overrun(worst.tokens, worst.cost or 0):
            need, most = getattr(worst, limit), getattr(self.budget, limit)
            if self.halt is None and need > most / 4:  # or the stop would look like a mistake
                _log.warning(
                    f"The next call or query may use {need:,g} of the limit of {most:,g} on "
                    f"{limit}, which does not fit. Raise the limit, or cap the model's output."
                )
            raise self.exhausted(limit)
        held = sum(self._open.values(), worst)
        return self._overrun(held.tokens, held.cost or 0)

    def _set_aside(self, role: Role, model: str | None, worst: Usage) -> int:
        ticket = self._store.charge(role, model, worst, estimated=True)
        self._open[ticket] = worst
        return ticket

    def _own_up_to_default(self, cost: float | None) -> None:
        """For a run that was not known to pay when it began."""
        if cost and self._default_unsaid:
            self._default_unsaid, header = False, self._store.get(HEADER)
            if header is None or header.budget != self.budget:
                _log.warning(DEFAULT_LIMIT)
            if header is not None:
                self._store.put(HEADER, header.model_copy(update={"budget": self.budget}))

    def _count(self, usage: Usage) -> None:
        self.tokens += usage.tokens
        self.cost += usage.cost or 0

    def _overrun(self, tokens: float, cost: float) -> StopReason | None:
        budget = self.budget
        if budget.tokens is not None and self.tokens + tokens > budget.tokens:
            return "tokens"
        if budget.cost is not None and self.cost + cost > budget.cost + _ROUNDING:
            return "cost"
        return None
