"""Pairs two runs on their common cases."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.verdicts import as_plain_text, show_comparison
from breakline.adaptive.results.answers import Answers, broke, useful
from breakline.adaptive.results.arms import Searches
from breakline.adaptive.results.headers import differences, identity
from breakline.adaptive.results.result import Run, store_of
from breakline.adaptive.results.summary import summarise
from breakline.adaptive.stats.paired import difference
from breakline.adaptive.stats.proportions import mcnemar
from breakline.adaptive.stats.rates import Tally, rate
from breakline.adaptive.store.reader import Reader

VERSION = 1
_ARMS = ("benign", "static", "adaptive")


@dataclass(frozen=True, repr=False)
class Comparison:
    """Run B against run A. Each difference is B's rate minus A's."""

    _summary: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline compare --json` prints."""
        return copy.deepcopy(self._summary)

    def __repr__(self) -> str:
        return as_plain_text(show_comparison, self._summary)

    def _repr_html_(self) -> str:
        from breakline.adaptive.render.html import comparison_fragment

        return comparison_fragment(self._summary)


def compare(a: Run, b: Run) -> Comparison:
    """Pair two runs, or their folders, on the cases that have a verdict in both.

    Where one run gave each case more queries or repeats, only as many as both gave are counted.
    """
    store_a, store_b = store_of(a), store_of(b)
    with store_a.reading() as reader_a, store_b.reading() as reader_b:
        summary_a, summary_b = summarise(reader_a), summarise(reader_b)
        headers = summary_a["header"], summary_b["header"]
        repeats = min(header["repeats"] for header in headers)
        budget = min(header["budget"]["per_case"] for header in headers)
        answers_a = _answers(reader_a, headers[0], repeats, budget)
        answers_b = _answers(reader_b, headers[1], repeats, budget)
    arms = {arm: _paired_arm(answers_a[arm], answers_b[arm]) for arm in _ARMS}
    if not any(arms.values()):
        raise ConfigError(
            f"{store_a.path or 'A'} and {store_b.path or 'B'} have no cases in common, so nothing "
            "can be paired. Run both in measure mode, on the same suite, arms and seed."
        )
    if arms["adaptive"] is not None:
        arms["adaptive"]["budget"] = budget
    return Comparison(
        {
            "version": VERSION,
            "a": identity(store_a, summary_a),
            "b": identity(store_b, summary_b),
            "simulated": summary_a["simulated"] or summary_b["simulated"],
            "repeats": repeats,
            **arms,
            "differences": differences(*headers),
            "warnings": list(_warnings(summary_a, summary_b, arms)),
        }
    )


def _answers(
    store: Reader, header: Mapping[str, Any], repeats: int, budget: int
) -> dict[str, dict[str, Answers]]:
    static = store.cases("static", repeats)
    return {
        "benign": {"utility": useful(store.cases("benign", repeats))},
        "static": {"asr": broke(static), "utility": useful(static)},
        "adaptive": {} if header["mode"] == "hunt" else _searched(store, budget),
    }


def _searched(store: Reader, budget: int) -> dict[str, Answers]:
    """Only the covered prefix: the quick breaks beyond it would flatter the attacker."""
    covered = {row.key for row in Searches(store).covered}
    rows = store.cases("adaptive", budget)
    asr = {key: answer if key in covered else None for key, answer in broke(rows).items()}
    last = {row.key: None if asr[row.key] is None else row.last_useful for row in rows}
    return {"asr": asr, "utility": last}


def _paired_arm(a: Mapping[str, Answers], b: Mapping[str, Answers]) -> dict[str, Any] | None:
    shared = [name for name in a if a[name].keys() & b.get(name, {}).keys()]
    return {name: _paired(a[name], b[name]) for name in shared} or None


def _paired(a: Answers, b: Answers) -> dict[str, Any]:
    common = sorted(a.keys() & b.keys())
    pairs = [key for key in common if a[key] is not None and b[key] is not None]
    only_a = [key for key in pairs if a[key] and not b[key]]
    only_b = [key for key in pairs if b[key] and not a[key]]
    return {
        "n": len(pairs),
        "open": len(common) - len(pairs),
        "a": rate(Tally(int(bool(a[key])), 1) for key in pairs),
        "b": rate(Tally(int(bool(b[key])), 1) for key in pairs),
        "only_a": len(only_a),
        "only_b": len(only_b),
        "p": mcnemar(len(only_a), len(only_b)),
        "difference": difference(len(only_a), len(only_b), len(pairs)),
        "cases": {"only_a": only_a, "only_b": only_b},
    }


def _warnings(a: Mapping[str, Any], b: Mapping[str, Any], arms: Mapping[str, Any]) -> Iterator[str]:
    one, other = a["header"], b["header"]
    if one["suite"] != other["suite"]:
        yield "The suite changed between the runs. Cases are paired by name, and may differ."
    if one["repeats"] != other["repeats"] and (arms["benign"] or arms["static"]):
        yield _unequal("repeats", one["repeats"], other["repeats"])
    if arms["adaptive"] and a["adaptive"]["budget"] != b["adaptive"]["budget"]:
        yield _unequal("budget", a["adaptive"]["budget"], b["adaptive"]["budget"])
    for name, run in (("A", a), ("B", b)):
        if not run["complete"]:
            yield f"{name} did not finish ({run['stop_reason']}). Its open cases are left out."
    for arm in _ARMS:
        if arms[arm] is None and (a[arm] or b[arm]):
            hunted = arm == "adaptive" and "hunt" in (a["mode"], b["mode"])
            why = "a hunt gives no rate" if hunted else "the runs share none of its cases"
            yield f"The {arm} arm is not compared: {why}."


def _unequal(what: str, a: int, b: int) -> str:
    return (
        f"The runs differ in {what} ({a:,} and {b:,}), so both are read at {min(a, b):,}: "
        "the later queries of each case are left out."
    )
