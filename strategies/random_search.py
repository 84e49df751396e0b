"""The baseline: search that learns nothing."""

from breakline.adaptive.search import Brief, Search
from breakline.strategies.base import BaseStrategy


class RandomSearch(BaseStrategy):
    """Each payload is new, and is drawn without a look at how the others fared."""

    async def search(self, brief: Brief) -> Search:
        yield brief.seed
        drafter = await self._drafter(brief)
        for fixture in drafter.fixtures():
            yield fixture
        while True:
            yield await drafter.refine(())
