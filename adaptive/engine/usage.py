"""Holds a target that pays for its own model calls within the limits on tokens and dollars."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from breakline.adaptive.core.budget import DEFAULT_COST, Usage
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.engine.ledger import Ledger
from breakline.adaptive.errors import Halt
from breakline.adaptive.models.model import Receipt
from breakline.adaptive.parts import Declared

Granted = Callable[[int], Awaitable[Outcome]]
"""Runs a query that has been granted this row."""

_NOTHING = Usage(0, None)

UNCOUNTED = (
    "There is a cost limit, but the target does not say what its queries cost, so the limit "
    "cannot hold. Have it call tools.report_usage(cost=...), with 0 if it is free, or give "
    "budget.cost_per_query, or limit queries or tokens in place of dollars."
)


class TargetUsage:
    """A report of usage comes after the money is spent, so each query first reserves some.

    That is the most that any query has used, or the budget's ceiling for one if that is more.
    Until there is such a figure, queries go one at a time.
    """

    def __init__(self, ledger: Ledger, target: Declared, dearest: Usage, others_pay: bool) -> None:
        """`others_pay` if an attacker or a judge does, which gives a cost limit some hold."""
        budget, self._ledger = ledger.budget, ledger
        # `init` writes the default beside a limit on queries, before it is known whether the agent
        # pays at all. One that shows no sign of paying is then held by that other limit.
        as_written = budget.cost == DEFAULT_COST and budget.total is not None
        self._may_be_silent = others_pay or as_written
        self._limited = budget.tokens is not None or budget.cost is not None
        self._dearest = dearest if self._limited else _NOTHING
        self._ceiling = Usage(budget.tokens_per_query or 0, budget.cost_per_query)
        ledger.has_ceiling = self._ceiling != _NOTHING and not target.pays
        self._ceiling = _NOTHING if target.models else self._ceiling
        self._needs_cost = ledger.has_cost_limit and self._ceiling.cost is None
        self._known = not self._limited or target.simulated or bool(target.models)
        self._alone = False

    async def run(self, grant: Callable[[], int], attempt: Granted) -> tuple[int, Outcome]:
        ledger = self._ledger
        while self._alone and not (self._known or ledger.meters_target):
            await ledger.changed()
        if self._known or ledger.meters_target:
            return await self._charged(grant, attempt)
        self._alone = True
        try:
            return await self._charged(grant, attempt)
        finally:
            self._alone = False
            ledger.wake()

    def _most(self) -> Usage:
        """The ceiling stands in for the meter, until the target is seen to use that."""
        return (
            self._dearest if self._ledger.meters_target else self._dearest.at_least(self._ceiling)
        )

    async def _charged(self, grant: Callable[[], int], attempt: Granted) -> tuple[int, Outcome]:
        ledger = self._ledger
        if self._most() == _NOTHING:
            outcome = await attempt(row := grant())
            if outcome.reported is not None:
                ledger.charge_reported(outcome.reported)
            return row, self._learn(outcome)
        ledger.check()
        ticket, held = await ledger.hold(self._most)
        receipt = Receipt(Usage())
        try:
            row = grant()
            receipt = Receipt(held, estimated=True)  # it stands if the query never returns
            outcome = await attempt(row)
            metered = self._most() == _NOTHING and outcome.reported is None
            receipt = Receipt(Usage()) if metered else _receipt(outcome, held)
            return row, self._learn(outcome)
        finally:
            await ledger.settle(ticket, receipt)

    def _learn(self, outcome: Outcome) -> Outcome:
        """The outcome, with a halt if it shows that the cost limit cannot hold."""
        used = outcome.reported
        returned = outcome.query_id is not None and not outcome.reported_in_part
        if used is not None and self._limited:
            self._dearest = self._dearest.at_least(used)
        if used is None:
            unseen = not (self._known or self._ledger.meters_target or outcome.simulated)
            uncounted = unseen and returned and not self._may_be_silent
        else:
            uncounted = used.cost is None and (returned or used.tokens > 0)
        if self._needs_cost and uncounted and outcome.halt is None:
            halt = self._ledger.stop(Halt("refused", UNCOUNTED))
            return replace(outcome, status="judged" if outcome.broke else "cut_short", halt=halt)
        self._known |= returned or used is not None or not self._needs_cost
        return outcome


def _receipt(outcome: Outcome, held: Usage) -> Receipt:
    """Whatever a target did not finish reporting is taken to be what was held for it."""
    if (used := outcome.reported) is None:
        return Receipt(held, estimated=True)
    cost = held.cost if used.cost is None else used.cost
    charged = Usage(used.tokens or held.tokens, cost)
    charged = charged.at_least(held) if outcome.reported_in_part else charged
    return Receipt(charged, estimated=charged != used)
