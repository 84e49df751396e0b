"""`breakline report`."""

import argparse
import sys
from functools import partial
from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render import formats
from breakline.adaptive.render.terminal import console, show_summary
from breakline.adaptive.results.rows import COLUMNS
from breakline.adaptive.results.runs import store_of, summarise
from breakline.adaptive.store.schema import FILE_NAME
from breakline.adaptive.text.display import visible
from breakline.adaptive.text.files import write_text
from breakline.cli import OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    printed = parser.add_mutually_exclusive_group()
    printed.add_argument("--json", action="store_true", help="print JSON alone")
    printed.add_argument("--markdown", action="store_true", help="print Markdown alone")
    for flag, about in (
        ("--html", "write one page that needs no network"),
        ("--csv", "write a row for each query"),
        ("--junit", "write a test for each case"),
    ):
        parser.add_argument(flag, type=Path, metavar="FILE", help=about)
    parser.add_argument("--rows", choices=list(COLUMNS), help="what a row of --csv is (queries)")


def main(args: argparse.Namespace) -> int:
    files = _files(args)
    with store_of(args.dir).reading() as store:  # one view, so that the files of a live run agree
        for file, render in files.items():
            write_text(file, render(store))
            print(f"Wrote {visible(str(file))}", file=sys.stderr)
        if args.json or args.markdown:
            sys.stdout.writelines((formats.as_json if args.json else formats.as_markdown)(store))
        elif not files:
            show_summary(console(), summarise(store), args.dir.expanduser())
    return OK


def _files(args: argparse.Namespace) -> dict[Path, formats.Format]:
    if args.rows and not args.csv:
        raise ConfigError("--rows chooses the rows of --csv FILE, which was not given.")
    asked: list[tuple[Path | None, formats.Format]] = [
        (args.html, formats.as_html),
        (args.csv, partial(formats.as_csv, rows=args.rows or "queries")),
        (args.junit, formats.as_junit),
    ]
    files = [(file, render) for file, render in asked if file is not None]
    taken = {(args.dir / FILE_NAME).resolve(): "the run itself"}
    for file, _ in files:
        if file.resolve() in taken:
            raise ConfigError(f"{file} is {taken[file.resolve()]}. Give the report another name.")
        taken[file.resolve()] = "named for two formats"
    return dict(files)
