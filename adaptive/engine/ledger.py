"""Grants queries, tokens, dollars and time, and records each grant before it is used."""

import math
from collections.abc import Callable

import anyio

from breakline.adaptive.core.budget import Budget, Usage
from breakline.adaptive.core.records import Query
from breakline.adaptive.errors import Halt, StopReason
from breakline.adaptive.models.model import Model, Receipt, Role
from breakline.adaptive.store.notes import SECONDS
from breakline.adaptive.store.writer import Writer

_ROUNDING = 1e-9  # ten charges of $0.10 must fit in $1.00, and fill it


class Ledger:
    """The campaign's one `Meter`. It starts from what the store says was already spent."""

    def __init__(self, budget: Budget, store: Writer, clock: Callable[[], float]) -> None:
        self.budget = budget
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
        self._has_ceiling = False
        self._settled = anyio.Event()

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

    def affords(self, queries: int, *, timed: bool = False) -> bool:
        """Whether that many more queries fit: exactly for `total`, else at the average so far."""
        if self.budget.total is not None and self.queries + queries > self.budget.total:
            return False
        growth = queries / max(self.queries, 1)
        if timed and self.seconds * growth > self.seconds_left:
            return False
        return self._overrun(self.tokens * growth, self.cost * growth) is None

    async def reserve(self, role: Role, model: Model | None, worst: Usage) -> int:
        """Set aside a call's worst case, waiting for open reservations before refusing it."""
        if model is not None:
            self._require_meterable(role, model, worst)
        while True:
            if self.halt is not None and self.halt.reason in ("refused", "storage", "outage"):
                raise Halt(self.halt.reason, self.halt.detail)
            if limit := self._overrun(worst.tokens, worst.cost or 0):
                raise self.exhausted(limit)
            held = sum(self._open.values(), worst)
            if not self._overrun(held.tokens, held.cost or 0):
                break
            await self._settled.wait()
        ticket = self._store.charge(role, model.name if model else None, worst, estimated=True)
        self._open[ticket] = worst
        self._has_ceiling |= model is None
        return ticket

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        del self._open[ticket]
        self._count(receipt.used)
        self._settled.set()
        self._settled = anyio.Event()
        self._store.settle(ticket, receipt)

    def charge_reported(self, usage: Usage) -> None:
        """Count what a target says it spent, with no reservation behind it."""
        self._count(usage)
        self._store.charge("target", None, usage, estimated=False)

    def save_time(self) -> None:
        self._store.put(SECONDS, self.seconds)

    def _require_meterable(self, role: Role, model: Model, worst: Usage) -> None:
        """For a model that nothing declared, such as that of a wrapped `ModelAgent`."""
        if self.budget.cost is not None and worst.cost is None:
            why = f"There is a cost limit, but the price of model {model.name!r} is unknown."
            raise self.stop(Halt("refused", f"{why} Give it as price=(input, output)."))
        if role == "target" and self._has_ceiling:
            why = f"The target calls {model.name!r} through breakline, which meters each call."
            raise self.stop(Halt("refused", f"{why} Drop tokens_per_query and cost_per_query."))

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
