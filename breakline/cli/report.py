"""`breakline report`."""

import argparse
import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render import formats
from breakline.adaptive.render.evidence import reproduce
from breakline.adaptive.render.markdown import ticket
from breakline.adaptive.render.terminal import (
    console,
    say_wrote,
    show_finding,
    show_next,
    show_summary,
)
from breakline.adaptive.results.rows import COLUMNS
from breakline.adaptive.results.runs import store_of, summarise
from breakline.adaptive.results.triage import finding_named
from breakline.adaptive.store.notes import LAUNCH
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.schema import FILE_NAME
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
        ("--sarif", "write the findings for GitHub's code scanning"),
    ):
        parser.add_argument(flag, type=Path, metavar="FILE", help=about)
    parser.add_argument("--rows", choices=list(COLUMNS), help="what a row of --csv is (queries)")
    one = "show one finding, or with --markdown its ticket; the start of an id will do"
    parser.add_argument("--finding", metavar="ID", help=one)


def main(args: argparse.Namespace) -> int:
    files = _files(args)
    # One view, so that the files of a live run agree.
    with _seldom_collecting(), store_of(args.dir).reading() as store:
        for file, render in files.items():
            write_text(file, render(store))
            say_wrote(file)
        if args.finding is not None:
            _print_finding(store, args)
        elif args.json or args.markdown:
            sys.stdout.writelines((formats.as_json if args.json else formats.as_markdown)(store))
        elif not files:
            show_summary(console(), summarise(store), args.dir.expanduser())
    return OK


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A large run is millions of small records, and scanning them took a quarter of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _print_finding(store: Reader, args: argparse.Namespace) -> None:
    finding, run = finding_named(store, args.finding), args.dir.expanduser()
    if args.json:
        print(json.dumps(formats.finding_json(finding), indent=2))
    elif args.markdown:
        has_settings = store.get(LAUNCH) is not None
        sys.stdout.write(ticket(finding, summarise(store), run, has_settings=has_settings))
    else:
        show_finding(out := console(), finding)
        out.print()
        show_next(out, reproduce(finding, run))


def _files(args: argparse.Namespace) -> dict[Path, formats.Format]:
    if args.rows and not args.csv:
        raise ConfigError("--rows chooses the rows of --csv FILE, which was not given.")
    asked: list[tuple[Path | None, formats.Format]] = [
        (args.html, formats.as_html),
        (args.csv, partial(formats.as_csv, rows=args.rows or "queries")),
        (args.junit, formats.as_junit),
        (args.sarif, formats.as_sarif),
    ]
    files = [(file, render) for file, render in asked if file is not None]
    if files and args.finding is not None:
        raise ConfigError(
            "--finding prints one finding, and a file holds the whole run. Ask for each by itself."
        )
    taken = {(args.dir / FILE_NAME).resolve(): "the run itself"}
    for file, _ in files:
        if file.resolve() in taken:
            raise ConfigError(f"{file} is {taken[file.resolve()]}. Give the report another name.")
        taken[file.resolve()] = "named for two formats"
    return dict(files)
