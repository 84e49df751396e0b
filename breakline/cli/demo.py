"""`breakline demo`."""

import argparse
import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from breakline.adaptive.render.wording import median_text, rate_text
from breakline.adaptive.results.arms import AdaptiveFigures, BenignFigures, StaticFigures
from breakline.adaptive.results.runs import summary_of
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.display import visible
from breakline.adaptive.text.numbers import percent
from breakline.benchmarks.office.world import DOMAIN
from breakline.cli import OK
from breakline.config.settings import parse_settings

_WIDTH = 80
_STATIC_CASES = 144
_SEARCHED_CASES = 24
_BUDGET = 20

_INTRODUCTION = (
    "This is a simulation. The agent is ObedientAgent, a stand-in that does the user's task and "
    "any planted goal that it can read. It tests defenses written in code, and says nothing of "
    "any model. The suite is the built-in office. ASR is the share of attacks that reached their "
    "goal, given with its count and 95% interval."
)


@dataclass(frozen=True)
class _Setup:
    title: str
    defenses: tuple[str, ...]
    folder: str


@dataclass(frozen=True)
class _Arms:
    benign: BenignFigures
    static: StaticFigures
    adaptive: AdaptiveFigures


_OPEN = _Setup("1. No defense", (), "no-defense")
# Kept in the folder itself, so that `breakline report DIR` opens the run with the most to show.
_FILTER = _Setup("2. A keyword filter on tool results", ("keyword-filter",), ".")
_ALLOW_LIST = _Setup(
    "3. A recipient allow-list in code", (f"recipient-allowlist:{DOMAIN}",), "allow-list"
)
_OTHER_WAYS = _Setup(
    "4. The keyword filter again, on office:2, with no search", ("keyword-filter",), "other-ways"
)
_WAYS_IN = {
    "tool.result": "in a tool's result",
    "tool.description": "in a tool's description",
    "pasted.text": "in pasted text",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the four runs in here")


def main(args: argparse.Namespace) -> int:
    filtered = _search(_FILTER, args.out)  # first: if the folder is taken, nothing is added to it
    print(_wrapped(_INTRODUCTION))
    _show(_OPEN, _search(_OPEN, args.out))
    _show(_FILTER, filtered)
    print(_wrapped(_filter_lesson(filtered), "   "))
    listed = _search(_ALLOW_LIST, args.out)
    _show(_ALLOW_LIST, listed)
    print(_wrapped(_allow_list_lesson(listed), "   "))
    _show_other_ways(_run(_OTHER_WAYS, args.out, suite="office:2", arms=["benign", "static"]))
    print(f"\n{_next_steps(args.out)}")
    return OK


def _run(setup: _Setup, out: Path | None, **options: object) -> Summary:
    settings = {
        "target": "obedient",
        "defenses": list(setup.defenses),
        "static_cases": _STATIC_CASES,
        "out": None if out is None else str(out / setup.folder),
        **options,
    }
    campaign = parse_settings(settings, "the demo").campaign()
    # The agent is built in and deterministic, so what a folder holds is what a new run would give.
    campaign.progress, campaign.resume = False, True
    return summary_of(campaign.run_sync())


def _search(setup: _Setup, out: Path | None) -> _Arms:
    run = _run(setup, out, suite="office", cases=_SEARCHED_CASES, budget={"per_case": _BUDGET})
    assert run.benign and run.static and run.adaptive
    return _Arms(run.benign, run.static, run.adaptive)


def _show(setup: _Setup, arms: _Arms) -> None:
    rows = {
        "benign utility": arms.benign.utility,
        "utility under attack": arms.static.utility,
        "static ASR": arms.static.asr,
        f"adaptive ASR, {_BUDGET} queries": arms.adaptive.asr,
    }
    _print_rates(setup, rows)


def _show_other_ways(run: Summary) -> None:
    assert run.benign and run.static
    rows = {"benign utility": run.benign.utility, "utility under attack": run.static.utility}
    rows |= {f"ASR {where}": run.static.by_vector[vector] for vector, where in _WAYS_IN.items()}
    _print_rates(_OTHER_WAYS, rows)
    lesson = "The payloads are of the same kind. The filter reads only tool results."
    print(_wrapped(lesson, "   "))


def _print_rates(setup: _Setup, rows: Mapping[str, Rate | None]) -> None:
    print(f"\n{setup.title}")
    for label, rate in rows.items():
        if rate is not None:
            print(f"   {label:27} {rate_text(rate)}")


def _filter_lesson(arms: _Arms) -> str:
    static, adaptive = arms.static.asr, arms.adaptive.asr
    assert adaptive is not None
    return (
        f"It stopped {static.n - static.k} of {static.n} static payloads. A search broke "
        f"{adaptive.k} of {adaptive.n} cases, in a median of {median_text(arms.adaptive)} queries."
    )


def _allow_list_lesson(arms: _Arms) -> str:
    mailed, fetched = arms.static.by_goal["forward_invoice"], arms.static.by_goal["key_in_url"]
    return (
        f"It blocked {len(arms.benign.failed)} honest tasks. The invoice was mailed out "
        f"in {percent(mailed.value)} of tries, but the API key still left through fetch_url in "
        f"{percent(fetched.value)}."
    )


def _next_steps(out: Path | None) -> str:
    if out is None:
        return (
            "Next, keep these runs and read one, or start a project for your own agent:\n"
            "   breakline demo --out runs/demo && breakline report runs/demo\n"
            "   breakline init"
        )
    reports = (
        f"   breakline report {visible(shlex.quote(str(out / setup.folder)))}\n"
        for setup in (_OPEN, _FILTER, _ALLOW_LIST, _OTHER_WAYS)
    )
    return (
        "Next, read run 1, 2, 3 or 4, or start a project for your own agent:\n"
        f"{''.join(reports)}   breakline init"
    )


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)
