"""`breakline report`."""

import argparse
import json
from pathlib import Path
from typing import Any

from breakline.adaptive.reports.result import Result, load
from breakline.adaptive.reports.terminal import console, show_summary
from breakline.cli import OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("--json", action="store_true", help="print JSON alone")


def main(args: argparse.Namespace) -> int:
    show(load(args.dir), as_json=args.json)
    return OK


def show(result: Result, *, as_json: bool) -> dict[str, Any]:
    """Print a run's summary, and return it."""
    summary = result.summary()
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        show_summary(console(), summary, result.path)
    return summary
