"""Auto with one idea taken out at a time. The package has no switches, so this patches it."""

from unittest.mock import patch

from benchmarks.measure.search.race import Contest, race
from breakline.strategies import Auto
from breakline.strategies.auto import chooser, filters, spellings, stacks

_STOPPED = filters.SeenFilter.stopped

WITHOUT = {
    "Auto without stacks": patch.object(stacks, "MAX_LENGTH", 0),
    "Auto without several spellings in a stack": patch.object(spellings, "MAX_SPELLINGS", 1),
    "Auto without hiding single words": patch.multiple(
        spellings.Speller, _hiding_word=lambda *_: [], hiding_suspects=lambda *_: ()
    ),
    "Auto without stock replies": patch.object(chooser, "MAX_REFUSALS", 0),
    "Auto without words that a refusal names": patch.object(
        filters.SeenFilter, "stopped", lambda self, causes, _: _STOPPED(self, causes, frozenset())
    ),
}


def race_without(contest: Contest, name: str) -> dict[str, int | None]:
    with WITHOUT[name]:
        return race(contest, Auto())
