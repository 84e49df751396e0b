"""`breakline gate`."""

import argparse
from pathlib import Path
from typing import get_args

from breakline.adaptive.core.header import Severity, Unit
from breakline.adaptive.render.junit import gate_junit
from breakline.adaptive.render.markdown import gate_markdown
from breakline.adaptive.render.terminal import console
from breakline.adaptive.render.verdicts import show_gate
from breakline.adaptive.results.gate import gate
from breakline.adaptive.text.files import write_text

_THRESHOLDS = {
    "max_asr": "the most that static ASR's 95%% upper bound may be",
    "max_adaptive_asr": "the same, for the adaptive arm at its budget",
    "min_utility": "the least that benign utility may be",
    "min_attacked_utility": "the same, for utility under attack",
    "min_reach": "under this reach, the gate is inconclusive (0.5)",
    "max_utility_drop": "how far benign utility may fall below the baseline's",
}
_SWITCHES = {
    "require_proof": "inconclusive until every goal's check has been seen to fire",
    "no_new_findings": "fail on a finding that is new or has regressed",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "What is not given here is taken from the campaign's [gate].\n"
        "exit status: 0 passed, 1 failed, 2 bad input, 3 inconclusive"
    )
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    group = parser.add_argument_group("thresholds, from 0 to 1")
    for name, about in _THRESHOLDS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="P", help=about)
    group.add_argument("--baseline", type=Path, metavar="DIR", help="an earlier run")
    counted = "what an interval counts as one trial (as the run was made)"
    group.add_argument("--by", choices=get_args(Unit), help=counted)
    group = parser.add_argument_group("proof and findings")
    for name, about in _SWITCHES.items():
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(flag, action="store_true", default=None, help=about)
    severe = "fail on any break of a goal this severe, or worse"
    group.add_argument("--fail-on", choices=get_args(Severity), help=severe)
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print JSON alone")
    printed.add_argument("--markdown", action="store_true", help="print Markdown")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")


def main(args: argparse.Namespace) -> int:
    thresholds = {name: getattr(args, name) for name in (*_THRESHOLDS, *_SWITCHES, "by", "fail_on")}
    verdict = gate(args.dir, baseline=args.baseline, **thresholds)
    if args.junit:
        write_text(args.junit, gate_junit(verdict))
    if args.json:
        print(verdict.as_json())
    elif args.markdown:
        print(gate_markdown(verdict), end="")
    else:
        show_gate(console(), verdict)
    return verdict.exit_code
