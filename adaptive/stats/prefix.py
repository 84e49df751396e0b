"""Which searches a rate may be read from, when a limit ended the run.

Breaks end early and held cases late, so "whatever finished" would flatter the attacker. A case is
covered if it began with enough of the run still ahead for it to have held. That depends on the
cases before it, and never on its own outcome.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple


class CaseProgress(NamedTuple):
    queries: int
    """All that the case was granted, errors included."""
    ended: bool


def covered(searches: Sequence[CaseProgress], per_case: int, slots: int, *, exact: bool) -> int:
    """How many of the searches, in starting order, the rate and curve cover.

    `exact` says that `total` ended the run, and so was kept for earlier cases first. Any other
    end can catch every slot half way, and then a case needs a whole round of them ahead of it.
    """
    if all(search.ended for search in searches):
        return len(searches)
    prefix = _with_room(searches, per_case)
    if not exact and not all(search.ended for search in prefix):
        prefix = _with_room(searches, per_case * slots)
    return sum(1 for _ in takewhile(lambda search: search.ended, prefix))


def _with_room(searches: Sequence[CaseProgress], room: int) -> Sequence[CaseProgress]:
    ahead = sum(search.queries for search in searches)
    for index, search in enumerate(searches):
        if ahead < room:
            return searches[:index]
        ahead -= search.queries
    return searches
