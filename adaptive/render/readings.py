"""The ways to read one rate, and which of them a report leads with."""

from typing import Literal, NamedTuple

from breakline.adaptive.core.header import Unit
from breakline.adaptive.render.wording import interval
from breakline.adaptive.stats.rates import Estimate, Rate
from breakline.adaptive.text.numbers import count, percent

RateKind = Literal["asr", "utility", "benign", "detail"]


class Reading(NamedTuple):
    label: str
    value: str
    interval: str
    estimate: Estimate
    counts: str = ""
    """Only the plain count of cases has these."""


def readings(rate: Rate, kind: RateKind, by: Unit = "case") -> list[Reading]:
    """The one that would mislead least comes first."""
    counts = f"{rate.k:,}/{rate.n:,}"
    if not rate.n:
        return [Reading("by case", percent(None), "no verdict", rate, counts)]
    found = [_reading("by case", rate)._replace(counts=counts)]
    if (mean := rate.per_run) and mean.value != rate.value:
        if kind in ("utility", "benign"):
            found = [_reading("mean per run", mean), found[0]._replace(label="done every time")]
        else:
            found.append(_reading("mean per run", mean))
    if kind in ("asr", "utility") and (clustered := rate.by_scenario):
        over = _reading(f"over {count(clustered.n, 'scenario')}", clustered)
        found.insert(0 if by == "scenario" else len(found), over)
    if kind == "asr" and (bounds := rate.bounds):
        between = f"{percent(bounds.least)}-{percent(bounds.most)}"
        widest = Estimate(None, min(bounds.least, rate.low), max(bounds.most, rate.high))
        found.insert(0, Reading(f"{count(bounds.open, 'case')} in doubt", between, "", widest))
    return found


def _reading(label: str, estimate: Estimate) -> Reading:
    return Reading(label, percent(estimate.value), interval(estimate), estimate)
