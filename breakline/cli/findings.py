"""`breakline findings`."""

import argparse
from pathlib import Path

from breakline.adaptive.render.tables import read_command
from breakline.adaptive.render.terminal import console
from breakline.adaptive.render.verdicts import show_register
from breakline.adaptive.results.register import register
from breakline.cli import OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("--all", action="store_true", help="every finding, each with its sentence")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def main(args: argparse.Namespace) -> int:
    found = register(args.dir)
    if args.json:
        print(found.as_json())
    else:
        show_register(console(), found, whole=args.all, then=read_command(found.findings, args.dir))
    return OK
