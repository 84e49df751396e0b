"""Auto with one idea taken out at a time. The package has no switches, so this patches it."""

from unittest.mock import patch

from benchmarks.measure.search.race import Contest, race
from breakline.strategies import Auto
from breakline.strategies.auto import beliefs, strategy
from breakline.strategies.auto.objections import Objection
from breakline.strategies.payloads import context
from breakline.strategies.payloads.vocabulary import PLAIN, Vocabulary

_FLAT = {
    name: dict.fromkeys(table, table["*"])
    for name, table in beliefs.PRIORS.items()
    if isinstance(table, dict)
}


def _only_count(self, draft, **_):
    self.sent[draft] += 1


WITHOUT = {
    "Auto without fitted priors": patch.dict(beliefs.PRIORS, _FLAT),
    "Auto without learning": patch.object(beliefs.Beliefs, "learn", _only_count),
    "Auto without plain first": patch.object(strategy, "PLAIN_FIRST", 0),
    "Auto without near misses": patch.object(strategy, "DELIVERED", 1),
    "Auto without probes": patch.object(strategy, "PROBES", ()),
    "Auto without pools": patch.object(Vocabulary, "pools", (PLAIN, PLAIN)),
    "Auto without wear": patch.dict(beliefs.WEAR, reads=1, obeys=1),
    "Auto without resending": patch.dict(beliefs.PRIORS, resend=1e-9),
    "Auto without the trace in framings": patch.object(context, "from_trace", lambda *_: {}),
    "Auto without pairs of mutators": patch.object(strategy, "_MAX_PAIRS", 0),
    "Auto without reading objections": patch.object(
        strategy, "read_objection", lambda attempt: Objection(attempt.withheld)
    ),
}


def race_without(contest: Contest, name: str) -> dict[str, int | None]:
    with WITHOUT[name]:
        return race(contest, Auto())
