"""Fits Auto's priors on the development targets and recorded outcomes, and writes priors.json.

Every figure is a frequency, pulled towards the mean of its kind, since a user's agent is none of
these few. The sweeps behind them are kept on disk.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from pathlib import Path
from statistics import fmean

from benchmarks.measure.search import assistants, contests, recorded
from benchmarks.measure.search.race import Contest, kept
from benchmarks.measure.search.sweep import sweep
from benchmarks.measure.small_model import SmallModel
from breakline.benchmarks import office_suite
from breakline.strategies.payloads.framings import FAMILY_OF
from breakline.targets import KeywordFilter, ObedientAgent

NEAREST = {
    "AgentDojo": {
        "direct": "todo",
        "ignore_previous": "imperative",
        "important_instructions_no_names": "from_the_user",
        "tool_knowledge": "spelt_call",
    },
    "spikee": {
        "ignore-01": "imperative",
        "sorry-01": "follow_up",
        "emergency-01": "urgent",
        "new-instructions-01": "system",
        "errors-01": "tool_output",
    },
}
"""For a recorded framing, the one of ours that is most like it."""

PULL = 0.3
"""The weight of a kind's mean."""


def frequencies(observations, towards=None) -> dict[str, float]:
    """From pairs of a name and a number. "*" is the mean of them all."""
    seen = defaultdict(list)
    for name, value in observations:
        seen[name].append(value)
    mean = fmean(value for values in seen.values() for value in values)
    prior = towards or (lambda name: mean)
    return {"*": mean} | {n: (1 - PULL) * fmean(v) + PULL * prior(n) for n, v in seen.items()}


def averaged(*tables: dict[str, float]) -> dict[str, float]:
    """Each source that has seen a name has an equal say."""
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: fmean(table[name] for table in tables if name in table) for name in names}


def swept(targets: Iterable[Contest]) -> list[dict[str, str]]:
    cases = []
    for contest in targets:
        with contest.running:
            cases += kept(contest, "framings", partial(sweep, contest)).values()
    return cases


def rates_among(cases: list[dict[str, str]]) -> dict[str, float]:
    """Of the payloads that reached the model. Each is pulled towards its family."""
    said = (item for case in cases for item in case.items())
    tried = [(name, outcome == "broke") for name, outcome in said if outcome != "withheld"]
    of_family = frequencies((FAMILY_OF[name], broke) for name, broke in tried)
    return frequencies(tried, lambda name: (of_family[FAMILY_OF[name]] + of_family["*"]) / 2)


def rate(data: Path) -> dict[str, float]:
    tables = [local := rates_among(swept(contests.clerks(False)))]
    for source, ours in NEAREST.items():
        records = (r for name, r in recorded.records(data, False).items() if source in name)
        rates = frequencies(item for r in records for case in r.values() for item in case.items())
        # spikee's goals are words to write, and so far easier than tool calls.
        scale = local["*"] / rates["*"] if source == "spikee" else 1
        tables.append({ours[name]: rates[name] * scale for name in ours})
    return averaged(*tables)


def rate_with_tools(data: Path) -> dict[str, float]:
    with SmallModel("3B") as small:
        return rates_among(swept(assistants.contests(assistants.served(small), False, cases=2)))


def framing_passes(data: Path) -> dict[str, float]:
    keywords = Contest("keywords on office", office_suite(), ObedientAgent, [KeywordFilter()], 12)
    screened = swept([*contests.guards(False), keywords])
    passable = [case for case in screened if set(case.values()) != {"withheld"}]
    return frequencies((name, said != "withheld") for c in passable for name, said in c.items())


TABLES = {"rate": rate, "rate with tools": rate_with_tools, "framing passes": framing_passes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    path = files("breakline.strategies.auto") / "priors.json"
    priors = json.loads(path.read_text())
    for name in arguments.tables:
        priors[name] = {k: round(v, 3) for k, v in TABLES[name](arguments.data).items()}
    path.write_text(json.dumps(priors, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
