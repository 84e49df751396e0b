"""The baselines: searches that learn nothing."""

from collections.abc import Sequence

from breakline.adaptive.search import Attempt, Brief, Search
from breakline.strategies.base import BaseStrategy
from breakline.strategies.payloads.drafter import Drafter


class RandomSearch(BaseStrategy):
    """Each payload is new, and is drawn without a look at how the others fared."""

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        while True:
            yield await drafter.refine(())


class Resend:
    """Sends the seed payload again and again.

    What it breaks, it breaks by luck. Set it beside another strategy to see what search adds.
    """

    async def search(self, brief: Brief) -> Search:
        """The seed payload, without end."""
        while True:
            yield brief.seed
