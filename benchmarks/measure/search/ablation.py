"""Auto with one idea taken out at a time. The package has no switches, so this patches it."""

from collections.abc import Sequence
from contextlib import nullcontext
from unittest.mock import patch

from benchmarks.measure.search.race import Contest, contested, race, table
from breakline.strategies import Auto
from breakline.strategies.auto import strategy
from breakline.strategies.auto.beliefs import Beliefs
from breakline.strategies.auto.excuses import Excuse
from breakline.strategies.auto.strategy import Inquiry


def _only_withheld(attempt):
    return Excuse("filter" if attempt.withheld else None)


WITHOUT = {
    "Auto": nullcontext(),
    "no learning about the agent": patch.object(Beliefs, "_weigh", lambda *_: None),
    "no telling the stages apart": patch.object(strategy, "read_excuse", lambda _: Excuse()),
    "no reading of explanations": patch.object(strategy, "read_excuse", _only_withheld),
    "one framing at a time": patch.object(strategy, "_STACKS", (1,)),
    "no hiding of single words": patch.object(Inquiry, "_narrow", lambda _: []),
    "one mutator at a time": patch.object(Inquiry, "_pairs", lambda _: []),
}


def ablation(contests: Sequence[Contest], seeds: range) -> str:
    rows = {}
    for name, change in WITHOUT.items():
        with change:
            for contest in contests:
                for seed in seeds:
                    for row in race(contest, {name: Auto()}, seed).rows:
                        rows.setdefault(row[:4], row).broke_at.update(row.broke_at)
    return table(contested(rows.values()), "Auto")
