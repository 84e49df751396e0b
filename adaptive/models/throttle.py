"""Keeps each endpoint within its rate limits."""

from breakline.adaptive.models.spec import Meter, Model, Receipt, Role, Usage


class Throttle:
    """A `Meter` that paces requests before it passes them to the budget."""

    def __init__(self, budget: Meter) -> None:
        self._budget = budget

    async def reserve(self, role: Role, model: Model, worst: Usage) -> int:
        return await self._budget.reserve(role, model, worst)

    async def settle(self, ticket: int, receipt: Receipt) -> None:
        await self._budget.settle(ticket, receipt)
