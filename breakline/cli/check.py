"""`breakline check`."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.render.screen import show_screen
from breakline.adaptive.render.terminal import console
from breakline.cli import FAILED, INCONCLUSIVE, OK
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.flags import add_attacker_flags, add_subject_flags, settings_from
from breakline.preflight import check_campaign
from breakline.preflight.checkup import sections


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="CAMPAIGN.toml", help="flags override it"
    )
    parser.add_argument("--task", metavar="ID", help="the user task to try (the first)")
    add_subject_flags(parser)
    add_attacker_flags(parser.add_argument_group("the attacker"))


def main(args: argparse.Namespace) -> int:
    with chatter_to_stderr():
        campaign = settings_from(args, args.file).campaign()
        checkup = run_blocking(partial(check_campaign, campaign, args.task))
    alike = checkup and args.task is None  # `run` takes every other flag of `check`
    then = ["breakline", "run", *map(shlex.quote, args.words)] if alike else []
    show_screen(console(), *sections(checkup), then=then)
    return {"passed": OK, "failed": FAILED, "inconclusive": INCONCLUSIVE}[checkup.status]
