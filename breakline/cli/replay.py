"""`breakline replay`."""

import argparse
from functools import partial
from pathlib import Path

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.render.junit import replay_junit
from breakline.adaptive.render.terminal import console
from breakline.adaptive.render.verdicts import show_replay
from breakline.adaptive.text.files import write_text
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.flags import add_setting, add_subject_flags, settings_from
from breakline.replaying import Replayer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "exit status: 0 passed, 1 a fixture broke, 2 bad input, 3 inconclusive"
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder of fixtures, or one")
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="CAMPAIGN.toml", help="flags override it"
    )
    parser.add_argument(
        "--repeats", type=int, metavar="N", help="runs of each (fitted to its reproduction rate)"
    )
    add_setting(
        parser, "--concurrency", "concurrency", type=int, metavar="N", help="queries in flight (8)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add_subject_flags(parser)


def main(args: argparse.Namespace) -> int:
    with chatter_to_stderr():
        replayer = Replayer.from_settings(settings_from(args, args.file), args.repeats)
        replay = run_blocking(partial(replayer.run_corpus, args.corpus))
    if args.json:
        print(replay.as_json())
    else:
        show_replay(console(), replay)
    if args.junit:
        write_text(args.junit, replay_junit(replay))
    return replay.exit_code
