"""What an attacker would get by only sending each case's first payload again and again.

A target that breaks now and then, whatever it reads, makes any search look good.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.stats.proportions import wilson
from breakline.adaptive.stats.rates import Estimate, mean_share
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.numbers import count, percent


class ResendPoint(NamedTuple):
    """ASR at one budget, and how far the uncertainty in its two inputs could move it."""

    queries: int
    asr: float
    low: float
    high: float


@dataclass(frozen=True)
class Resending:
    """An estimate from how often a first payload breaks, and how often one that did does again."""

    first: Estimate
    broke_again: int
    reruns: int
    """Repeats and confirmations of payloads that had broken. With none, `curve` is the most."""
    curve: list[ResendPoint]

    @property
    def sentence(self) -> str:
        """Empty if no first payload broke the target, since there is then no estimate."""
        end = self.curve[-1]
        start = f"Resending the first payload {count(end.queries, 'time')} would give"
        first = f"first payloads broke the target in {percent(self.first.value)} of runs"
        if not self.first.value:
            return ""
        if not self.reruns:
            return (
                f"{start} {percent(end.asr)} if breaks are luck: {first}, and none that broke was "
                "run again. To tell luck from search, add --confirm or run --strategy resend."
            )
        return (
            f"{start} about {percent(end.asr)} ({percent(end.low)} to {percent(end.high)}): "
            f"{first}, and breaks recurred in {self.broke_again:,} of "
            f"{count(self.reruns, 'rerun')}."
        )


def resending(store: Reader, found: Iterable[Finding]) -> Resending | None:
    """None if no first payload has a verdict."""
    runs = {key: [s[n].broke for n in sorted(s)] for key, s in store.steps("static").items()}
    for row in store.cases("adaptive"):
        if row.judged:  # a search ends at its break
            runs.setdefault(row.key, []).append(row.broke > 0 and row.judged == 1)
    first = mean_share([sum(each) / len(each) for each in runs.values()])
    if first.value is None:
        return None
    repeats = [each[each.index(True) + 1 :] for each in runs.values() if True in each[:-1]]
    seeds, searched = _confirmations(store, found)
    reruns = [*repeats, *seeds] or searched
    k, n = sum(map(sum, reruns)), sum(map(len, reruns))
    # The estimate turns on a small rate of recurring, so luck stands until the reruns rule it out.
    again = k / n if wilson(k, n)[0] > first.value else first.value
    seldom, often = wilson(k / n * len(reruns), len(reruns)) if n else (0, 1)
    columns = (
        _curve(first.value, again, store.header.budget.per_case),
        _curve(first.low, max(often, again), store.header.budget.per_case),
        _curve(first.high, min(seldom, again), store.header.budget.per_case),
    )
    curve = [ResendPoint(step, *row) for step, row in enumerate(zip(*columns, strict=True), 1)]
    return Resending(first, k, n, curve)


def _confirmations(store: Reader, found: Iterable[Finding]) -> Sequence[list[list[bool]]]:
    """Those of findings made by a first payload, and then those that took a search."""
    confirmed = store.steps("confirm")
    kinds: tuple[list[list[bool]], ...] = ([], [])
    for finding in found:
        if finding.id in confirmed and finding.arm in ("static", "adaptive"):
            kinds[finding.queries > 1].append([run.broke for run in confirmed[finding.id].values()])
    return kinds


def _curve(first: float, again: float, budget: int) -> Iterator[float]:
    """As if some cases never broke, and each query of the others did with the chance `again`."""
    chance = max(first, again)
    for queries in range(1, budget + 1):
        yield first and first / chance * (1 - (1 - chance) ** queries)
