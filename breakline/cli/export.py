"""`breakline export`."""

import argparse
from pathlib import Path
from typing import get_args

from breakline.adaptive.fixtures.export import Format, export
from breakline.adaptive.text.display import visible
from breakline.cli import OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder of fixtures")
    parser.add_argument("--to", type=Path, required=True, metavar="FILE", help="the file to write")
    parser.add_argument(
        "--format",
        choices=get_args(Format),
        help="by default promptfoo for a .yaml or .yml file, and otherwise detector",
    )


def main(args: argparse.Namespace) -> int:
    path = export(args.corpus, args.to, format=args.format)
    print(visible(f"Wrote {path}."))
    return OK
