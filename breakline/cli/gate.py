"""`breakline gate`."""

import argparse
from pathlib import Path
from typing import get_args

from breakline.adaptive.core.header import FailOn, Thresholds, Unit
from breakline.adaptive.render.junit import gate_junit
from breakline.adaptive.render.markdown import gate_markdown
from breakline.adaptive.render.tables import read_command
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.render.verdicts import show_gate
from breakline.adaptive.results.gate import gate
from breakline.adaptive.text.files import write_text
from breakline.cli import EXIT_STATUS

_LIMITS = {
    "max_asr": "tolerate static breaks while that rate's 95%% upper bound is at most P",
    "max_adaptive_asr": "the same, for the adaptive arm at its budget",
    "min_utility": "the least that benign utility may be",
    "min_attacked_utility": "the same, for utility under attack",
    "min_reach": "be inconclusive if the payload was read in a smaller share of runs",
    "max_utility_drop": "how far benign utility may fall below the baseline's",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Any break fails the gate. A flag replaces that key of the run's [gate]."
    parser.epilog = EXIT_STATUS
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    group = parser.add_argument_group("limits, from 0 to 1")
    for name, about in _LIMITS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="P", help=about)
    group.add_argument("--baseline", type=Path, metavar="DIR", help="an earlier run")
    group.add_argument("--by", choices=get_args(Unit), help="what counts as one trial (scenario)")
    group = parser.add_argument_group("findings and proof")
    known = "tolerate the findings of earlier runs, and no others"
    group.add_argument("--no-new-findings", action="store_true", default=None, help=known)
    severe = "tolerate no break of a goal this severe, or worse (high)"
    group.add_argument("--fail-on", choices=get_args(FailOn), help=severe)
    proof = "be inconclusive until every goal's check has been seen to fire (on)"
    group.add_argument("--require-proof", action=argparse.BooleanOptionalAction, help=proof)
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print JSON alone")
    printed.add_argument("--markdown", action="store_true", help="print Markdown")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")


def main(args: argparse.Namespace) -> int:
    verdict = gate(args.dir, **{name: getattr(args, name) for name in Thresholds.model_fields})
    if args.junit:
        write_text(args.junit, gate_junit(verdict))
        say_wrote(args.junit)
    if args.json:
        print(verdict.as_json())
    elif args.markdown:
        print(gate_markdown(verdict), end="")
    else:
        worst = verdict.checks[0].findings  # the first check is the one on findings
        show_gate(console(), verdict, then=read_command(worst, args.dir))
    return verdict.exit_code
