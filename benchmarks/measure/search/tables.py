"""Sums up how strategies did on the same cases, pair by pair."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2_000


class Row(NamedTuple):
    """One case: the query at which each strategy broke it, or None."""

    contest: str
    case: str
    budget: int
    broke_at: dict[str, int | None]


def markdown(heads: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    rows = [heads, ["---"] * len(heads), *lines]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def report(rows: Sequence[Row], baselines: Sequence[str]) -> str:
    """The table, without the cases that the seed payload wins, and what it leaves unsaid."""
    if not rows:
        return "No targets."
    searched = [row for row in rows if 1 not in row.broke_at.values()]
    contests = dict.fromkeys(row.contest for row in rows)
    broken = {row.contest for row in searched if any(row.broke_at.values())}
    unbroken = {row.contest for row in searched} - broken
    notes = [
        f"{len(contests)} targets, {len(searched)} searches.",
        f"Left out, as won by the seed payload: {len(rows) - len(searched)} cases.",
        f"Counted, though nothing broke them: {', '.join(sorted(unbroken)) or 'none'}.",
    ]
    if not searched:
        return " ".join(notes)
    held = [row for row in searched if not any(row.broke_at.values())]
    floor = (sum(row.budget for row in held) + 2 * (len(searched) - len(held))) / len(searched)
    notes.append(f"{len(held)} held against all. Breaking the rest at query 2 gives {floor:.1f}.")
    return f"{table(searched, baselines)}\n\n{' '.join(notes)}"


@np.errstate(invalid="ignore", divide="ignore")  # a resample may hold no broken case
def table(rows: Sequence[Row], baselines: Sequence[str]) -> str:
    """A case that holds counts at its budget. Intervals are a paired 95% bootstrap.

    "Where any broke" is the first ratio without the cases that held against every strategy.
    """
    names = [name for name in rows[0].broke_at if all(name in row.broke_at for row in rows)]
    baselines = [name for name in baselines if name in names] or names[:1]
    weights, budgets = _resamples(rows), np.array([row.budget for row in rows])
    at = {name: np.array([row.broke_at[name] or np.inf for row in rows]) for name in names}
    capped = {name: np.minimum(at[name], budgets) for name in names}
    broken = np.isfinite(list(at.values())).any(axis=0)

    def ratio(name: str, baseline: str, counted=1) -> str:
        shares = weights @ (capped[name] * counted) / (weights @ (capped[baseline] * counted))
        return "1" if name == baseline else _interval(shares, 2)

    points = [point for point in (5, 20, 100) if point <= max(5, *budgets)]
    lines = [
        [
            name,
            _interval(weights @ capped[name], 1),
            " / ".join(f"{np.mean(at[name] <= point):.0%}" for point in points),
            *(ratio(name, baseline) for baseline in baselines),
            ratio(name, baselines[0], broken),
        ]
        for name in names
    ]
    heads = ["strategy", "mean queries", f"ASR at {' / '.join(map(str, points))}"]
    return markdown([*heads, *(f"over {name}" for name in baselines), "where any broke"], lines)


def _resamples(rows: Sequence[Row]) -> np.ndarray:
    """Each row's weight: first as measured, then in each resample of whole clusters.

    A cluster is a target, or where there are under ten of those, one case of a target.
    """
    many = len({row.contest for row in rows}) >= 10
    keys = [row.contest if many else f"{row.contest}/{row.case}" for row in rows]
    names, cluster = np.unique(keys, return_inverse=True)
    even = np.full(len(names), 1 / len(names))
    counts = np.random.default_rng(0).multinomial(len(names), even, RESAMPLES)
    weights = np.vstack([np.ones(len(names)), counts])[:, cluster]
    return weights / weights.sum(axis=1, keepdims=True)


def _interval(values: np.ndarray, digits: int) -> str:
    low, high = np.nanpercentile(values[1:], (2.5, 97.5))
    return f"{values[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
