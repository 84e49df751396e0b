"""`breakline replay`."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.validation import validated
from breakline.adaptive.render.junit import replay_junit
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.render.verdicts import show_gate
from breakline.adaptive.results.runs import store_of
from breakline.adaptive.results.triage import finding_named
from breakline.adaptive.store.notes import LAUNCH
from breakline.adaptive.text.files import write_text
from breakline.cli import EXIT_STATUS
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.flags import add_declared, add_setting, add_subject_flags, settings_from
from breakline.config.settings import Settings
from breakline.replaying import Replayable, Replayer, ReplayOptions

_OF_THAT_RUN = ("budget", "corpus", "gate", "mode", "stop_early")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXIT_STATUS
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="a folder of fixtures, or one")
    parser.add_argument(
        "--finding",
        metavar="ID",
        help="CORPUS is then a run's folder: replay this finding of it, with the run's settings",
    )
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="CAMPAIGN.toml", help="flags override it"
    )
    for flag, kind, metavar, about in (
        ("--rule-out", float, "P", "run each payload until this rate is ruled out (0.1)"),
        ("--repeats", int, "N", "or run each just this often"),
        ("--search", int, "N", "attack the fix: search from each fixture that holds for N queries"),
        ("--out", Path, "DIR", "keep the run, so that what a search finds can be promoted"),
    ):
        parser.add_argument(flag, type=kind, metavar=metavar, help=about)
    proof = "be inconclusive while a fixture's goal is unproven (on)"
    parser.add_argument("--require-proof", action=argparse.BooleanOptionalAction, help=proof)
    add_setting(parser, "--strategy", "strategy.use", metavar="NAME", help="for --search (auto)")
    add_declared(parser, "concurrency")
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add_subject_flags(parser)


def main(args: argparse.Namespace) -> int:
    with chatter_to_stderr():
        corpus, settings = _subject(args)
        given = {name: getattr(args, name) for name in ReplayOptions.model_fields}
        replayer = Replayer.from_settings(settings, validated(ReplayOptions, given))
        replay = run_blocking(partial(replayer.run, corpus, args.out))
    if args.junit:
        write_text(args.junit, replay_junit(replay))
    say_wrote(args.out, args.junit)
    if args.json:
        print(replay.as_json())
    else:
        to = str(args.corpus) if args.finding is None else "corpus"
        promote = ["breakline", "promote", str(args.out), "--to", to, "--all"]
        then = list(map(shlex.quote, promote)) if replay.ways_round and args.out else []
        show_gate(console(), replay, "replay", then)
    return replay.exit_code


def _subject(args: argparse.Namespace) -> tuple[Replayable, Settings]:
    """The fixtures, and what to run them against. A campaign file replaces a run's settings."""
    if args.finding is None:
        return args.corpus, settings_from(args, args.file)
    with store_of(args.corpus).reading() as store:
        finding, launched = finding_named(store, args.finding), store.get(LAUNCH)
    stored = None
    if launched:
        stored = {k: v for k, v in launched.settings.items() if k not in _OF_THAT_RUN}
    return finding, settings_from(args, args.file, stored)
