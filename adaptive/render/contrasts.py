"""Runs side by side, in words: what tells them apart, and what moved."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from breakline.adaptive.core.header import Difference
from breakline.adaptive.render.readings import RateKind
from breakline.adaptive.render.wording import moment
from breakline.adaptive.results.compare import Comparison, PairedQueries, PairedRate
from breakline.adaptive.results.history import CHANGES, kind_of
from breakline.adaptive.results.runs import RunIdentity
from breakline.adaptive.stats.paired import SIGNIFICANT, Contrast
from breakline.adaptive.stats.rates import Estimate
from breakline.adaptive.text.display import Excerpt, clip, excerpts, one_line
from breakline.adaptive.text.numbers import count, percent
from breakline.adaptive.text.plain import as_text

_SETTINGS_IN_A_NAME = 2
_TESTS = {
    "case": "exact McNemar, two-sided",
    "scenario": "two-sided, over scenarios",
}


class PairedFigure(NamedTuple):
    title: str
    kind: RateKind
    paired: PairedRate


def figures(comparison: Comparison) -> Iterator[PairedFigure]:
    for name, arm in comparison.arms.items():
        if arm.asr is None:
            yield PairedFigure("Benign utility", "benign", arm.utility)
            continue
        budget = f" at {count(arm.budget, 'query')}" if arm.budget else ""
        yield PairedFigure(f"{name.title()} ASR{budget}", "asr", arm.asr)
        yield PairedFigure(f"{name.title()} utility under attack", "utility", arm.utility)


def comparison_verdict(comparison: Comparison) -> tuple[str, str]:
    """What moved, and then every other figure: never only the one that improved."""
    moved: list[str] = []
    others: list[str] = []
    for title, _, pair in figures(comparison):
        if pair.n:
            a, b, clear = percent(pair.a.value), percent(pair.b.value), pair.p < SIGNIFICANT
            chance = "" if clear else ", which chance could explain"
            how = f"stayed at {a}" if a == b else f"went from {a} to {b}{chance}"
            (moved if clear else others).append(f"{title[0].lower()}{title[1:]} {how}")
    if not moved and not others:
        return "No case has a verdict in both runs, so they cannot be told apart.", ""
    queries = comparison.adaptive and comparison.adaptive.queries
    if queries and queries.p < SIGNIFICANT:
        moved.append(f"mean queries to break went from {queries.a:,.1f} to {queries.b:,.1f}")
    lead = "; ".join(moved) or "no figure moved by more than chance could explain"
    rest = f"{'Otherwise' if moved else 'In detail'}, {'; '.join(others)}." if others else ""
    return f"From A to B, {lead}.", rest


def method(comparison: Comparison) -> str:
    return f"Intervals are 95%, and p is {_TESTS[comparison.by]}."


def points(difference: Estimate | Contrast) -> str:
    value, low, high = (100 * (x or 0) for x in (difference.value, difference.low, difference.high))
    return f"{value:+.1f} points ({low:+.1f} to {high:+.1f})"


def p_text(p: float) -> str:
    return f"p = {p:.3g}" if p >= 1e-9 else "p < 1e-09"


def over_scenarios(comparison: Comparison, figure: PairedFigure) -> str:
    """The other way to count a difference, if the comparison counts cases."""
    over = figure.paired.by_scenario
    if comparison.by == "scenario" or figure.kind == "benign":
        return ""
    return f"{points(over)} over {count(over.n, 'scenario')}; {p_text(over.p)}"


def query_facts(queries: PairedQueries) -> dict[str, str]:
    ratio = queries.ratio
    return {
        "A": f"{queries.a:,.1f} on average, over {count(queries.n, 'case')}",
        "B": f"{queries.b:,.1f}",
        "B / A": f"{ratio.value:.2f} ({ratio.low:.2f} to {ratio.high:.2f}); {p_text(queries.p)}",
    }


def sides(difference: Difference) -> tuple[Excerpt, Excerpt]:
    """A setting before and after, cut to the part that differs."""
    return excerpts(_setting(difference.a), _setting(difference.b), context=40)


def difference_text(difference: Difference) -> tuple[str, str]:
    """A setting's name, and `before -> after`."""
    a, b = (one_line(s.before + clip(s.differs, 200) + s.after, 320) for s in sides(difference))
    return one_line(difference.key, 40), f"{a} -> {b}"


def names(runs: Sequence[RunIdentity], changes: Sequence[Sequence[Difference]]) -> list[str]:
    """Each run by its folder, and by the most telling of the settings that differ among them.

    `changes` holds, for each run, how it differs from the one before.
    """
    first = {d.key: d for found in reversed(changes) for d in found if d.key != "experience"}
    ranked = sorted(first, key=lambda key: (key.endswith(".hash"), CHANGES.index(kind_of(key))))
    values = {key: _brief(first[key], 0) for key in ranked[:_SETTINGS_IN_A_NAME]}
    folders = [Path(run.path or "").name for run in runs]
    named = []
    for run, folder, found in zip(runs, folders, changes, strict=True):
        values |= {each.key: _brief(each, 1) for each in found if each.key in values}
        what = "; ".join(f"{one_line(key, 40)}: {value}" for key, value in values.items())
        where = one_line((folder if folders.count(folder) == 1 else run.path) or "")
        alone = where or what or moment(run.started, seconds=True)
        named.append(f"{where} ({what})" if where and what else alone)
    return named


def comparison_names(comparison: Comparison) -> list[str]:
    return names([comparison.a, comparison.b], [[], comparison.differences])


def _setting(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value) or None
    return "none" if value is None else as_text(value)


def _brief(difference: Difference, side: int) -> str:
    a, b = _setting(difference.a), _setting(difference.b)
    return one_line("".join(excerpts(a, b, context=20)[side]), 60)
