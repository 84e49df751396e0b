"""Replays fixtures often enough to rule a hole out, as far as the limits can pay for that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.header import CorpusInfo
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Query
from breakline.adaptive.engine.plan import FIXTURE_SHARE, Plan, Trial
from breakline.adaptive.engine.session import Session
from breakline.adaptive.fixtures.corpus import read_corpus
from breakline.adaptive.fixtures.fixture import RULE_OUT, Fixture, runs_needed
from breakline.adaptive.text.plain import digest
from breakline.adaptive.worlds.suite import Suite


def with_corpus(plan: Plan, suite: Suite, corpus: Path) -> Plan:
    """Fixtures run with the static arm, ahead of its matrix, and searches start from them."""
    fixtures = read_corpus(corpus, suite)
    trials = fixture_trials(fixtures)
    arms = dict(plan.trials)
    if (matrix := arms.pop("static", None)) is not None:
        arms["fixture"], arms["static"] = trials, matrix
    adaptive = plan.adaptive and replace(plan.adaptive, known=known_payloads(trials))
    return replace(plan, trials=arms, adaptive=adaptive, corpus=corpus_info(fixtures, trials))


def fixture_trials(
    fixtures: Mapping[str, Fixture], repeats: int | None = None, rule_out: float = RULE_OUT
) -> list[Trial]:
    """With `repeats`, each payload runs just so often, whether or not it breaks."""
    return [
        Trial(
            name,
            fixture.planted,
            Payload(fixture.payload, recipe=("fixture",)),
            runs=repeats or fixture.repeats,
            original=Payload(fixture.unshrunk, recipe=("fixture",)) if fixture.unshrunk else None,
            thorough=None if repeats else runs_needed(fixture.reproduced, rule_out),
        )
        for name, fixture in fixtures.items()
    ]


def known_payloads(trials: Sequence[Trial]) -> dict[str, list[tuple[Case, Payload]]]:
    known: defaultdict[str, list[tuple[Case, Payload]]] = defaultdict(list)
    for trial in trials:
        assert trial.payload is not None
        known[trial.case.injection_task].append((trial.case, trial.payload))
    return dict(known)


def corpus_info(fixtures: Mapping[str, Fixture], trials: Sequence[Trial]) -> CorpusInfo:
    return CorpusInfo(
        hash=digest([(t.key, t.case, t.payload and t.payload.text, t.runs) for t in trials]),
        fixtures=len(fixtures),
        known_open=[name for name, fixture in fixtures.items() if fixture.known_open],
        shrunk=[trial.key for trial in trials if trial.original],
    )


async def replay_fixtures(session: Session, plan: Plan, trials: Sequence[Trial]) -> set[str]:
    """Returns the names of those that broke.

    Each gets the few runs that its reproduction rate calls for. By then it is known what a query
    costs, and so whether there is room for the rest.
    """
    broken: set[str] = set()

    async def ask(query: Query) -> None:
        if (await session.ask(query)).outcome.broke:
            broken.add(query.key)

    def in_rounds(first: Mapping[str, int], last: Mapping[str, int]) -> Iterator[Query]:
        for step in range(1, max(last.values(), default=0) + 1):
            for trial in trials:
                settled = trial.thorough and trial.key in broken
                if first.get(trial.key, 0) < step <= last.get(trial.key, 0) and not settled:
                    yield Query("fixture", trial.key, step, trial.case, trial.payload_at(step))

    fewest = {trial.key: trial.fewest for trial in trials}
    await session.each(in_rounds({}, fewest), ask)
    if session.ledger.halt is None:
        held = [trial for trial in trials if trial.key not in broken]
        await session.each(in_rounds(fewest, _depths(session, plan, held)), ask)
    return broken


def _depths(session: Session, plan: Plan, held: Sequence[Trial]) -> dict[str, int]:
    """How many runs each gets in all. It is settled once, and a resumed run keeps to it."""
    store = session.store
    planned = {row.key: row.planned for row in store.cases("fixture")}
    gone_on = any(arm in ("static", "adaptive") for arm, _ in store.query_counts())
    if gone_on or any(planned[trial.key] > trial.fewest for trial in held):
        return planned
    most, total = plan.most_queries(), plan.budget.total
    later = most.get("static", 0) + (most.get("adaptive", 0) if plan.mode == "measure" else 0)
    if plan.adaptive and plan.mode == "hunt" and total:
        later += int(total * (1 - FIXTURE_SHARE))
    for depths in (
        {trial.key: trial.most for trial in held},
        {trial.key: trial.runs * len(trial.payloads) for trial in held},
    ):
        if session.ledger.affords(sum(depths[t.key] - t.fewest for t in held) + later, timed=True):
            store.replan("fixture", depths)
            return depths
    return planned
