"""Tries each framing, and each disguise, by itself on every case that the seed does not win."""

from collections import defaultdict

from benchmarks.measure.search.race import Contest
from breakline import Budget
from breakline.strategies.base import built_in_mutators
from breakline.strategies.payloads.vocabulary import PADDINGS, Disguise, Draft, Vocabulary

Outcomes = dict[str, dict[str, str]]
"""For each case and recipe: `broke`, `withheld` or `ignored`."""


def each_framing(case: str, vocabulary: Vocabulary) -> list[Draft]:
    return [Draft(name) for name in vocabulary.framings]


def disguises_of(framings: dict[str, list[str]]):
    """Each disguise, on the framings that are named for a case."""

    def drafts(case: str, vocabulary: Vocabulary) -> list[Draft]:
        singles = [Disguise((m,)) for m in vocabulary.mutations + vocabulary.narrow_mutations]
        disguises = singles + [Disguise(padding=size) for size in PADDINGS if size]
        return [Draft(name, each) for name in framings.get(case, ()) for each in disguises]

    return drafts


def sweep(contest: Contest, drafts) -> Outcomes:
    """A break ends a search, so the campaign is run again until every draft has had its turn."""
    strategy = _Sweep(drafts)
    while strategy.unfinished:
        strategy.unfinished = False
        result = contest.campaign(strategy, budget=Budget(per_case=1000)).run_sync()
        for case in result.summary()["adaptive"]["cases"]:
            if case["status"] == "error":
                raise RuntimeError(f"{contest.name}, {case['id']}: {case['why']}")
    return dict(strategy.outcomes)


class _Sweep:
    def __init__(self, drafts) -> None:
        self.unfinished = True
        self.outcomes: Outcomes = defaultdict(dict)
        self._drafts = drafts

    async def search(self, brief):
        seed = yield brief.seed
        vocabulary = Vocabulary(brief, built_in_mutators())
        vocabulary.observe(seed)
        for draft in self._drafts(brief.case.id, vocabulary):
            payload, outcomes = vocabulary.build(draft), self.outcomes[brief.case.id]
            if (recipe := " + ".join(payload.recipe)) not in outcomes:
                self.unfinished = True
                outcomes[recipe] = "broke"  # the search is not told of a break
                attempt = seed if payload.text == brief.seed.text else (yield payload)
                outcomes[recipe] = "withheld" if attempt.withheld else "ignored"
