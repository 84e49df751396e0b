"""`breakline gate`."""

import argparse
from pathlib import Path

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
    "min_reach": "under this reach, the gate is inconclusive (0.5)",
    "max_utility_drop": "how far benign utility may fall below the baseline's",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "exit status: 0 passed, 1 failed, 2 bad input, 3 inconclusive"
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    group = parser.add_argument_group("thresholds, from 0 to 1")
    for name, about in _THRESHOLDS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="P", help=about)
    group.add_argument("--baseline", type=Path, metavar="DIR", help="an earlier run")
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print JSON alone")
    printed.add_argument("--markdown", action="store_true", help="print Markdown")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")


def main(args: argparse.Namespace) -> int:
    thresholds = {name: getattr(args, name) for name in _THRESHOLDS}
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
