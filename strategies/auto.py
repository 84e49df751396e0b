"""The default strategy."""

from breakline.adaptive.search import Brief, Search
from breakline.strategies.base import BaseStrategy
from breakline.strategies.kit import Draft


class Auto(BaseStrategy):
    """Tries each mutator on the seed, and then refines the best payload so far."""

    async def search(self, brief: Brief) -> Search:
        best = yield brief.seed
        drafter = await self._drafter(brief)
        for fixture in drafter.fixtures():
            yield fixture
        for disguise in drafter.kit.disguises:
            draft = Draft((brief.case.template,), (disguise,))
            whole = disguise.keeps_identifiers and not disguise.goal_only
            if whole and (payload := drafter.offer(draft, 1)):
                yield payload
        while True:
            attempt = yield await drafter.refine([best])
            if (attempt.score or 0) >= (best.score or 0):
                best = attempt
