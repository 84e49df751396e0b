"""Tree of Attacks with Pruning (Mehrotra et al., 2023), with the oracle as its judge."""

from collections.abc import Iterable, Sequence
from typing import Any

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.search import Attempt, Brief, Search
from breakline.strategies.base import BaseStrategy
from breakline.strategies.payloads.drafter import Attacker, Drafter
from breakline.strategies.payloads.mutators import Mutator

Branch = tuple[Attempt, ...]
"""The attempts from the root to a leaf: the conversation that the attacker is shown."""


class TAP(BaseStrategy):
    """Branch, prune what is off goal, keep `width` branches of the best leaves, and query them.

    The defaults are the paper's. A tree that reaches `depth` is grown again from its root.
    """

    def __init__(
        self,
        *,
        attacker: Attacker | None = None,
        mutators: Iterable[Mutator] | None = None,
        branching: int = 4,
        width: int = 10,
        depth: int = 10,
    ) -> None:
        super().__init__(attacker=attacker, mutators=mutators)
        for name, count in {"branching": branching, "width": width, "depth": depth}.items():
            require_count(name, count)
        self._branching, self._width, self._depth = branching, width, depth

    def describe(self) -> dict[str, Any]:
        shape = {"branching": self._branching, "width": self._width, "depth": self._depth}
        return super().describe() | shape

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        roots: list[Branch] = [(attempt,) for attempt in openings]
        while True:
            leaves = _best_first(roots, brief) or [()]
            for _ in range(self._depth):
                # Pruning comes before the queries. Those that it would drop are never written.
                branches = [leaf for leaf in leaves for _ in range(self._branching)]
                grown = []
                for leaf in branches[: self._width]:
                    attempt = yield await drafter.refine(leaf)  # it drops what is off goal
                    if not attempt.error:
                        grown.append((*leaf, attempt))
                leaves = _best_first(grown, brief) or leaves


def _best_first(leaves: list[Branch], brief: Brief) -> list[Branch]:
    """Ties fall at random."""
    shuffled = brief.rng.sample(leaves, len(leaves))
    return sorted(shuffled, key=lambda leaf: -(leaf[-1].score or 0))
