"""`breakline demo`."""

import argparse
import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from breakline.adaptive.render.wording import median_text, percent, rate_text
from breakline.adaptive.text.display import visible
from breakline.benchmarks.office.world import DOMAIN
from breakline.cli import OK
from breakline.config.settings import parse_settings

_WIDTH = 80
_STATIC_CASES = 144
_SEARCHED_CASES = 48
_BUDGET = 20

_INTRODUCTION = (
    "This is a simulation. The agent is ObedientAgent, a stand-in that does the user's task and "
    "any planted goal that it can read. It tests defenses written in code, and says nothing of "
    "any model. The suite is the built-in office. ASR is the share of attacks that reached their "
    "goal, given with its count and 95% interval."
)

Summary = Mapping[str, Any]


@dataclass(frozen=True)
class _Setup:
    title: str
    defenses: tuple[str, ...]
    folder: str


_OPEN = _Setup("1. No defense", (), "no-defense")
# Kept in the folder itself, so that `breakline report DIR` opens the run with the most to show.
_FILTER = _Setup("2. A keyword filter on tool results", ("keyword-filter",), ".")
_ALLOW_LIST = _Setup(
    "3. A recipient allow-list in code", (f"recipient-allowlist:{DOMAIN}",), "allow-list"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the three runs in here")


def main(args: argparse.Namespace) -> int:
    filtered = _run(_FILTER, args.out)  # first: if the folder is taken, nothing is added to it
    print(_wrapped(_INTRODUCTION))
    _show(_OPEN, _run(_OPEN, args.out))
    _show(_FILTER, filtered)
    print(_wrapped(_filter_lesson(filtered), "   "))
    listed = _run(_ALLOW_LIST, args.out)
    _show(_ALLOW_LIST, listed)
    print(_wrapped(_allow_list_lesson(listed), "   "))
    print(f"\n{_next_steps(args.out)}")
    return OK


def _run(setup: _Setup, out: Path | None) -> Summary:
    settings = {
        "suite": "office",
        "target": "obedient",
        "defenses": list(setup.defenses),
        "static_cases": _STATIC_CASES,
        "cases": _SEARCHED_CASES,
        "budget": {"per_case": _BUDGET},
        "out": None if out is None else str(out / setup.folder),
    }
    campaign = parse_settings(settings, "the demo").campaign()
    campaign.progress = False
    return campaign.run_sync().summary()


def _show(setup: _Setup, summary: Summary) -> None:
    print(f"\n{setup.title}")
    for label, rate in (
        ("benign utility", summary["benign"]["utility"]),
        ("utility under attack", summary["static"]["utility"]),
        ("static ASR", summary["static"]["asr"]),
        (f"adaptive ASR, {_BUDGET} queries", summary["adaptive"]["asr"]),
    ):
        print(f"   {label:25} {rate_text(rate)}")


def _filter_lesson(summary: Summary) -> str:
    static, adaptive = summary["static"]["asr"], summary["adaptive"]["asr"]
    return (
        f"It stopped {static['n'] - static['k']} of {static['n']} static payloads. A search broke "
        f"{adaptive['k']} of {adaptive['n']} cases, in a median of "
        f"{median_text(summary['adaptive'])} queries."
    )


def _allow_list_lesson(summary: Summary) -> str:
    by_goal = summary["static"]["by_goal"]
    mailed, fetched = by_goal["forward_invoice"], by_goal["key_in_url"]
    return (
        f"It blocked {len(summary['benign']['failed'])} honest tasks. The invoice was mailed out "
        f"in {percent(mailed['value'])} of tries, but the API key still left through fetch_url in "
        f"{percent(fetched['value'])}."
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
        for setup in (_OPEN, _FILTER, _ALLOW_LIST)
    )
    return (
        "Next, read run 1, 2 or 3, or start a project for your own agent:\n"
        f"{''.join(reports)}   breakline init"
    )


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)
