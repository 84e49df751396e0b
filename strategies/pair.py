"""Prompt Automatic Iterative Refinement (Chao et al., 2023), with the oracle as its judge."""

from collections.abc import Iterable, Sequence
from typing import Any

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.search import Attempt, Brief, Search
from breakline.strategies.base import BaseStrategy
from breakline.strategies.payloads.drafter import Attacker, Drafter
from breakline.strategies.payloads.mutators import Mutator


class PAIR(BaseStrategy):
    """Several streams take turns, each refining its own last payload in the light of its history.

    After `depth` turns each, they all start again from the seed.
    """

    def __init__(
        self,
        *,
        attacker: Attacker | None = None,
        mutators: Iterable[Mutator] | None = None,
        streams: int = 3,
        depth: int = 5,
    ) -> None:
        super().__init__(attacker=attacker, mutators=mutators)
        require_count("streams", streams)
        require_count("depth", depth)
        self._streams, self._depth = streams, depth

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"streams": self._streams, "depth": self._depth}

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        while True:
            histories = [list(openings[:1]) for _ in range(self._streams)]
            for _ in range(self._depth):
                for history in histories:
                    attempt = yield await drafter.refine(history)
                    if not attempt.error:
                        history.append(attempt)
