"""`breakline findings`."""

import argparse
import shlex
from pathlib import Path

from breakline.adaptive.render.tables import CLOSED
from breakline.adaptive.render.terminal import console, show_next
from breakline.adaptive.render.verdicts import show_register
from breakline.adaptive.results.register import register
from breakline.cli import OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def main(args: argparse.Namespace) -> int:
    found = register(args.dir)
    if args.json:
        print(found.as_json())
    else:
        show_register(out := console(), found)
        if first := next((each.id for each in found.findings if each.status not in CLOSED), None):
            show_next(out, ["breakline", "report", shlex.quote(str(args.dir)), "--finding", first])
    return OK
