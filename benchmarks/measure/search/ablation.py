"""Auto with one idea taken out at a time. The package has no switches, so this patches it."""

from unittest.mock import patch

from benchmarks.measure.search.race import Contest, race
from breakline.strategies import Auto
from breakline.strategies.auto import chooser, filters, priors, stacks

_FLAT = {name: {"*": table["*"]} for name, table in priors.PRIORS.items()}

WITHOUT = {
    "Auto without fitted priors": patch.dict(priors.PRIORS, _FLAT),
    "Auto without stacks": patch.object(stacks, "MAX_PIECES", 1),
    "Auto without learning the filter": patch.object(filters.Filters, "learn", lambda *_, **__: 0),
    "Auto without probes": patch.object(chooser, "PROBES", ()),
    "Auto without stock replies": patch.object(chooser, "_stock_reply", lambda *_: frozenset()),
}


def race_without(contest: Contest, name: str) -> dict[str, int | None]:
    with WITHOUT[name]:
        return race(contest, Auto())
