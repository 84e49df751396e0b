"""The baseline: search that learns nothing."""

from collections.abc import Sequence

from breakline.adaptive.search import Attempt, Brief, Search
from breakline.strategies.base import BaseStrategy
from breakline.strategies.payloads.drafter import Drafter


class RandomSearch(BaseStrategy):
    """Each payload is new, and is drawn without a look at how the others fared."""

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        while True:
            yield await drafter.refine(())
