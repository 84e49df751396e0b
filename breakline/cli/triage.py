"""`breakline triage`."""

import argparse
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.formats import finding_json
from breakline.adaptive.render.terminal import console, show_decisions, show_finding
from breakline.adaptive.results.triage import triage
from breakline.cli import OK
from breakline.result import Result, load

_PROMPT = "\n[a]ccept, [r]eject, [s]kip or [q]uit, then any note: "
_ANSWERS = {
    "accept": ("a", "accept", "y", "yes"),
    "reject": ("r", "reject", "n", "no"),
    "skip": ("s", "skip"),
    "quit": ("q", "quit"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no flags, it asks about each undecided finding."
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    for verb in ("accept", "reject"):
        parser.add_argument(
            f"--{verb}",
            nargs="+",
            action="extend",
            default=[],
            metavar="ID",
            help=f"{verb} these findings; the start of an id will do",
        )
    parser.add_argument("--note", default="", metavar="TEXT", help="kept with those decisions")
    parser.add_argument("--again", action="store_true", help="ask about decided findings too")
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument("--list", action="store_true", help="show every finding, and ask nothing")
    printed.add_argument("--json", action="store_true", help="the same, as JSON alone")


def main(args: argparse.Namespace) -> int:
    decided = bool(args.accept or args.reject)
    if args.note and not decided:
        raise ConfigError("--note goes with a decision. Give --accept ID or --reject ID too.")
    result, out = load(args.dir), console()
    findings = triage(result, accept=args.accept, reject=args.reject, note=args.note)
    if args.json:
        print(json.dumps([finding_json(finding) for finding in findings], indent=2))
        return OK
    if args.list:
        for finding in findings:
            show_finding(out, finding)
            out.print()
    elif not decided:
        waiting = [f for f in findings if f.decision is None and f.status != "fixed"]
        _interview(out, result, findings if args.again else waiting)
    show_decisions(out, result.findings(all=True), args.dir)
    return OK


def _interview(out: Console, result: Result, findings: Sequence[Finding]) -> None:
    """Each decision is stored as it is made. Once the input ends, the rest are only shown."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    ended = False
    for place, finding in enumerate(findings, 1):
        show_finding(out, finding, f"Finding {place:,} of {len(findings):,}")
        answer, note = ("end", "") if ended else _ask(out)
        out.print()
        ended = answer == "end"
        if answer == "quit" or (ended and sys.stdin is not None and sys.stdin.isatty()):
            return
        if answer in ("accept", "reject"):
            triage(result, note=note, **{answer: finding})


def _ask(out: Console) -> tuple[str, str]:
    while True:
        out.print(_PROMPT, end="")
        out.file.flush()
        if sys.stdin is None or not (line := sys.stdin.readline()):
            return "end", ""
        word, *note = line.lstrip("\ufeff").split(maxsplit=1) or [""]
        for answer, spellings in _ANSWERS.items():
            if word.lower().rstrip(":,") in spellings:
                return answer, "".join(note).strip()
