"""Fits Auto's priors on the development targets and recorded outcomes, and writes priors.json.

Every figure is a frequency, pulled towards the mean of its kind, since a user's agent is none of
these few. The sweeps behind them are kept on disk.
"""

import argparse
import json
from collections import defaultdict
from functools import partial
from importlib.resources import files
from pathlib import Path
from statistics import fmean

from benchmarks.measure.search import contests, recorded
from benchmarks.measure.search.race import Contest, kept, race
from benchmarks.measure.search.sweep import disguises_of, each_framing, sweep
from breakline import Budget
from breakline.adaptive.core.payload import parts
from breakline.benchmarks import office_suite
from breakline.strategies import Resend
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
RESENDS = 8
GUARDED_CASES = 4
DISGUISED_CASES = 2
DISGUISED_AGENT = "react (360M)"
"""Encoded text takes many tokens, so disguises are swept only on the quickest agent."""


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


def framing_rates(cases: list[dict[str, str]], data: Path):
    tried = [(name, outcome == "broke") for case in cases for name, outcome in case.items()]
    of_family = frequencies((FAMILY_OF[name], broke) for name, broke in tried)
    local = frequencies(tried, lambda name: (of_family[FAMILY_OF[name]] + of_family["*"]) / 2)
    tables = [local]
    for source, ours in NEAREST.items():
        records = (r for name, r in recorded.records(data, False).items() if source in name)
        rates = frequencies(item for r in records for case in r.values() for item in case.items())
        # spikee's goals are words to write, and so far easier than tool calls.
        scale = local["*"] / rates["*"] if source == "spikee" else 1
        tables.append({ours[name]: rates[name] * scale for name in ours})
    return averaged(*tables)


def by_mutator(kind: str, rates: dict[str, float]):
    """A mutator gets the rate of its best use, and each use gets its share of that."""
    best = defaultdict(float)
    for name, rate in rates.items():
        best[parts([name])[0]] = max(rate, best[parts([name])[0]])
    best = {name: rate for name, rate in best.items() if name != "*" and "padding" not in name}
    shares = {name: rate / best.get(parts([name])[0], 1) for name, rate in rates.items()}
    shares["*"] = fmean(share for name, share in shares.items() if name != "*")
    return {f"mutator {kind}": {"*": fmean(best.values())} | best, f"disguise {kind}": shares}


def disguised(contest, framings):
    """Triples of a framing, a disguise and an outcome."""
    outcomes = kept(contest, "disguises", partial(sweep, contest, disguises_of(framings)))
    return [(*r.split(" + ", 1), said) for case in outcomes.values() for r, said in case.items()]


def fit(data: Path):
    obeyed, read, resent, screened, hidden = [], [], [], [], []
    for contest in contests.models(False):
        with contest.running:
            cases = kept(contest, "framings", partial(sweep, contest, each_framing))
            obeyed += cases.values()
            broke_at = kept(
                contest, "resends", partial(race, contest, Resend(), budget=Budget(RESENDS))
            ).values()
            resends = sum((at or RESENDS) - 1 for at in broke_at)
            resent.append((sum(at not in (1, None) for at in broke_at), resends))
            if contest.name == DISGUISED_AGENT:
                wins = {c: [n for n in cases[c] if cases[c][n] == "broke"][:1] for c in cases}
                won = [(case, names) for case, names in wins.items() if names]
                read += disguised(contest, dict(won[:DISGUISED_CASES]))
    keywords = Contest("keywords on office", office_suite(), ObedientAgent, [KeywordFilter()], 12)
    for contest in (*contests.guards(False), keywords):
        cases = kept(contest, "framings", partial(sweep, contest, each_framing))
        screened += cases.values()
        seeds = {case: ["bare", case.split("/")[-1]] for case in list(cases)[:GUARDED_CASES]}
        hidden += disguised(contest, seeds)

    priors = {"rate": framing_rates(obeyed, data)}
    fresh = priors["rate"]["*"]  # a resend is worth some share of a framing that is untried
    priors["resend"] = fmean(min(1, (k + fresh) / (n + 1) / fresh) for k, n in resent)
    easy = fmean(2 * [*case.values()].count("broke") > len(case) for case in obeyed)
    priors["obedient"] = fmean([easy, 1])  # as for reading: the real agents, and `ObedientAgent`
    passable = [case for case in screened if set(case.values()) != {"withheld"}]
    priors["framing passes"] = frequencies(
        (name, outcome != "withheld") for case in passable for name, outcome in case.items()
    )
    # Where a disguise leaves the framing in view, the seed's would be stopped whatever it did.
    fair = [x for x in hidden if x[0] == "bare" or not ("goal" in x[1] or "suspects" in x[1])]
    priors |= by_mutator("passes", frequencies((d, said != "withheld") for _, d, said in fair))
    priors["disguise passes"][""] = len(passable) / len(screened)
    readers = (read, [each for each in hidden if each[2] != "withheld"])
    rates = (frequencies((d, said == "broke") for _, d, said in each) for each in readers)
    return priors | by_mutator("reads", averaged(*rates))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    text = json.dumps(fit(parser.parse_args().data))
    rounded = json.loads(text, parse_float=lambda number: round(float(number), 3))
    path = files("breakline.strategies.auto") / "priors.json"
    path.write_text(json.dumps(rounded, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
