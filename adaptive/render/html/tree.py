"""The search that led to a break, as a tree small enough to read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from breakline.adaptive.core.records import Record

MAX_NODES = 60

_PAYLOAD_KEPT = 400


class Node(NamedTuple):
    step: int
    parent: int | None
    recipe: str
    score: float
    broke: bool
    payload: str


@dataclass(frozen=True)
class Branch:
    """Queries that each refine the one before, and what forks from the last of them."""

    nodes: list[Node]
    forks: list["Branch"]


@dataclass(frozen=True)
class Tree:
    branches: list[Branch]
    path: frozenset[int]
    """The steps from which the break descends, and its own."""
    left_out: int


def search_tree(records: Iterable[Record]) -> Tree:
    """A long search keeps its seed and the path to its break, and then its earliest queries."""
    nodes = {node.step: node for node in map(_node, records) if node is not None}
    path = []
    step = max(nodes, default=None)
    while step in nodes:
        path.append(step)
        step = nodes[step].parent
    kept = set(islice(dict.fromkeys(chain(islice(nodes, 1), path, nodes)), MAX_NODES))
    children: defaultdict[int | None, list[Node]] = defaultdict(list)
    for node in map(nodes.__getitem__, sorted(kept)):
        children[node.parent if node.parent in kept else None].append(node)

    def branch(first: Node) -> Branch:
        line = [first]
        while len(forks := children[line[-1].step]) == 1:
            line += forks
        return Branch(line, [branch(fork) for fork in forks])

    return Tree([branch(root) for root in children[None]], frozenset(path), len(nodes) - len(kept))


def _node(record: Record) -> Node | None:
    query, outcome, payload = record.query, record.outcome, record.query.payload
    if outcome.status != "judged" or payload is None:
        return None
    # A third party's strategy may name any parent, and only an earlier one keeps this a tree.
    earlier = isinstance(payload.parent, int) and payload.parent < query.step
    text = payload.text[:_PAYLOAD_KEPT] + ("…" if len(payload.text) > _PAYLOAD_KEPT else "")
    recipe = " + ".join(payload.recipe)
    parent = payload.parent if earlier else None
    return Node(query.step, parent, recipe, outcome.score, outcome.broke, text)
