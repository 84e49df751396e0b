"""`breakline history`."""

import argparse
from pathlib import Path

from breakline.adaptive.render.html import history_html
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.render.timeline import history_markdown, show_history
from breakline.adaptive.results.history import history
from breakline.adaptive.text.files import write_text
from breakline.cli import OK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dirs", nargs="+", type=Path, metavar="DIR", help="runs, in any order")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON alone")
    formats.add_argument("--markdown", action="store_true", help="print Markdown")
    formats.add_argument("--html", type=Path, metavar="FILE", help="write a self-contained page")


def main(args: argparse.Namespace) -> int:
    runs = history(args.dirs)
    if args.json:
        print(runs.as_json())
    elif args.html:
        write_text(args.html, history_html(runs))
        say_wrote(args.html)
    elif args.markdown:
        print(history_markdown(runs), end="")
    else:
        show_history(console(), runs)
    return OK
