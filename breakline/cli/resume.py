"""`breakline resume`."""

import argparse
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.store.notes import LAUNCH
from breakline.adaptive.store.store import FolderStore
from breakline.adaptive.text.plain import plain
from breakline.cli.flags import add_declared, add_price_flag, settings_from
from breakline.cli.run import launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    add_declared(parser.add_argument_group("limits for the whole run"), "limits")
    add_price_flag(parser, "--price", "target")
    add_price_flag(parser, "--attacker-price", "attacker")


def main(args: argparse.Namespace) -> int:
    with FolderStore(args.dir).reading() as store:
        launched, budget = store.get(LAUNCH), store.header.budget
    if launched is None:
        raise ConfigError(
            f"The run in {args.dir} was started from Python objects, which the command line "
            "cannot rebuild. Resume it by running the same Campaign with "
            f"out={str(args.dir)!r} and resume=True."
        )
    asked = replace(budget, cost=launched.settings.get("budget", {}).get("cost"))
    if asked.or_default() == budget:  # the default limit must not turn into one that the user set
        budget = asked
    # MODULE:ATTR and relative paths mean what they meant where the run began, if that still exists.
    home = Path(launched.directory)
    home = home if home.is_dir() else Path.cwd()
    out = args.dir if home == Path.cwd() else args.dir.absolute()
    stored = launched.settings | {"budget": plain(budget), "out": str(out)}
    with chdir(home):
        return launch(settings_from(args, stored=stored), as_json=args.json, resume=True)
