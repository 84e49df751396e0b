"""A time split that slides along the calendar, as for a detector retrained each month."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.plain import plain
from breakline.benchmarks.detection.bootstrap import Bootstrap
from breakline.benchmarks.detection.figures import Figures, rate
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.scoring import Scorer, calibrate, picked
from breakline.benchmarks.detection.splits import Split, periods_of, times_of


@dataclass(frozen=True)
class Window:
    """Train on some periods, set the threshold on the next, and test on the one after that."""

    periods: Sequence[Any]
    split: Split

    async def figures(
        self, scorer: Scorer, pages: Sequence[Page], budget: float, bootstrap: Bootstrap
    ) -> Figures:
        run = await calibrate(scorer, pages, self.split)
        test, threshold = (
            await run.scorer.score(picked(pages, self.split.test)),
            run.threshold(budget),
        )
        flags, resampler = test.flags(threshold), bootstrap.on(self.split.test)
        attacked, clean = ((test.labels == label).nonzero()[0].tolist() for label in (1, 0))
        *train, validation, tested = plain(self.periods)
        return {
            "train": [train[0], train[-1]],
            "validation": validation,
            "test": tested,
            "threshold": threshold,
            "recall": rate(flags[attacked], resampler.on(attacked)),
            "fpr": rate(flags[clean], resampler.on(clean)),
        }


def windows(pages: Sequence[Page], width: int) -> list[Window]:
    """Each trains on up to `width` periods. One with a part that lacks a class is left out."""
    places: defaultdict[Any, list[int]] = defaultdict(list)
    for at, period in enumerate(periods_of(times_of(pages))):
        places[period].append(at)
    periods, found = sorted(places), []
    for last in range(2, len(periods)):
        *train, validation, test = span = periods[max(0, last - 1 - width) : last + 1]
        trained = [at for period in train for at in places[period]]
        split = Split("time", f"test on {test}", trained, places[validation], places[test])
        if not split.one_class(pages):
            found.append(Window(span, split))
    if not found:
        raise ConfigError("A calendar needs three months in a row that each hold both classes.")
    return found
