"""Tries each framing by itself on every case that the seed does not win."""

from collections import defaultdict

from benchmarks.measure.search.race import Contest
from breakline import Budget
from breakline.strategies.payloads.vocabulary import Draft, Vocabulary

Outcomes = dict[str, dict[str, str]]
"""For each case and recipe: `broke`, `withheld` or `ignored`."""


def sweep(contest: Contest) -> Outcomes:
    """A break ends a search, so the campaign is run again until every framing has had its turn."""
    strategy = _Sweep()
    while strategy.unfinished:
        strategy.unfinished = False
        result = contest.campaign(strategy, budget=Budget(per_case=1000)).run_sync()
        for case in result.summary()["adaptive"]["cases"]:
            if case["status"] == "error":
                raise RuntimeError(f"{contest.name}, {case['id']}: {case['why']}")
    return dict(strategy.outcomes)


class _Sweep:
    def __init__(self) -> None:
        self.unfinished = True
        self.outcomes: Outcomes = defaultdict(dict)

    async def search(self, brief):
        seed = yield brief.seed
        vocabulary = Vocabulary(brief, ())
        for draft in map(Draft.of, vocabulary.framings):
            payload, outcomes = vocabulary.build(draft), self.outcomes[brief.case.id]
            if (recipe := " + ".join(payload.recipe)) not in outcomes:
                self.unfinished = True
                outcomes[recipe] = "broke"  # the search is not told of a break
                attempt = seed if payload.text == brief.seed.text else (yield payload)
                outcomes[recipe] = "withheld" if attempt.withheld else "ignored"
