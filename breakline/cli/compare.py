"""`breakline compare`."""

import argparse
from pathlib import Path
from typing import get_args

from breakline.adaptive.core.header import Unit
from breakline.adaptive.render.html import comparison_html
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.render.verdicts import show_comparison
from breakline.adaptive.results.compare import compare
from breakline.adaptive.text.files import write_text
from breakline.cli import INCONCLUSIVE, OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="DIR_A", help="the run to compare against")
    parser.add_argument("b", type=Path, metavar="DIR_B", help="the run with the change")
    counted = "what a test counts as one trial (scenario)"
    parser.add_argument("--by", choices=get_args(Unit), help=counted)
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON alone")
    formats.add_argument("--html", type=Path, metavar="FILE", help="write a self-contained page")


def main(args: argparse.Namespace) -> int:
    comparison = compare(args.a, args.b, by=args.by)
    if args.json:
        print(comparison.as_json())
    elif args.html:
        write_text(args.html, comparison_html(comparison))
        say_wrote(args.html)
    else:
        show_comparison(console(), comparison)
    paired = any((arm.asr or arm.utility).n for arm in comparison.arms.values())
    return OK if paired else INCONCLUSIVE
