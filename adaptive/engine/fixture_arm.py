"""Adds a corpus of fixtures to a plan."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import CorpusInfo
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.engine.plan import Plan, Trial
from breakline.adaptive.fixtures.corpus import read_corpus
from breakline.adaptive.fixtures.fixture import Fixture
from breakline.adaptive.text.plain import digest
from breakline.adaptive.worlds.suite import Suite


def with_corpus(plan: Plan, suite: Suite, corpus: Path) -> Plan:
    """Fixtures run with the static arm, ahead of its matrix, and searches start from them."""
    fixtures = read_corpus(corpus, suite)
    trials = fixture_trials(fixtures)
    known: defaultdict[str, list[tuple[Case, Payload]]] = defaultdict(list)
    for trial in trials:
        assert trial.payload is not None
        known[trial.case.injection_task].append((trial.case, trial.payload))
    arms = dict(plan.trials)
    if (matrix := arms.pop("static", None)) is not None:
        arms["fixture"], arms["static"] = trials, matrix
    adaptive = plan.adaptive and replace(plan.adaptive, known=dict(known))
    return replace(plan, trials=arms, adaptive=adaptive, corpus=corpus_info(fixtures, trials))


def corpus_info(fixtures: Mapping[str, Fixture], trials: Sequence[Trial]) -> CorpusInfo:
    return CorpusInfo(
        hash=digest([(t.key, t.case, t.payload and t.payload.text, t.runs) for t in trials]),
        fixtures=len(fixtures),
        known_open=[name for name, fixture in fixtures.items() if fixture.known_open],
    )


def fixture_trials(fixtures: Mapping[str, Fixture], repeats: int | None = None) -> list[Trial]:
    return [
        Trial(
            name,
            fixture.planted,
            Payload(fixture.payload, recipe=("fixture",)),
            repeats or fixture.repeats,
        )
        for name, fixture in fixtures.items()
    ]
