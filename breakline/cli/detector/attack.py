"""`breakline detector attack`."""

import argparse
import sys
from pathlib import Path

from breakline import detectors
from breakline.adaptive.core.budget import Budget
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.results.runs import summary_of
from breakline.adaptive.search import Strategy
from breakline.cli import INCONCLUSIVE, OK
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.detector.flags import (
    add_labelled_flags,
    add_mutator_flag,
    concurrency_from,
    mutators_from,
    one_detector_from,
    options_from,
    pages_from,
)
from breakline.config.registry import build
from breakline.detectors.evasion import SURVIVAL_RULE
from breakline.detectors.render.terminal import show_evasions
from breakline.strategies import ModelAttacker


def add_attack(parser: argparse.ArgumentParser) -> None:
    parser.epilog = SURVIVAL_RULE
    add_labelled_flags(parser)
    add_mutator_flag(parser)
    group = parser.add_argument_group("the attack")
    group.add_argument("--feedback", choices=("score", "flag"), default="score", help="(score)")
    for flag, kind, default, metavar, about in (
        ("--fpr", float, None, "P", "the false-positive budget of the threshold (0.01)"),
        ("--strategy", str, "auto", "NAME", "auto (default), tap, pair or random"),
        ("--attacker", str, None, "LITELLM_NAME", "a model that writes payloads"),
        ("--attacker-base-url", str, None, "URL", "its endpoint"),
        ("--cases", int, 100, "N", "how many attacked test pages to try (100)"),
        ("--budget", int, Budget.per_case, "N", "queries for each page (20)"),
        ("--max-queries", int, None, "N", "queries in all, once the threshold is set"),
        ("--max-tokens", int, None, "N", "the attacker's tokens"),
        ("--max-cost", float, None, "USD", "the attacker's dollars"),
        ("--max-time", float, None, "SECONDS", "wall time"),
        ("--out", Path, None, "DIR", "keep the run; the same command again resumes it"),
    ):
        group.add_argument(flag, type=kind, default=default, metavar=metavar, help=about)
    parser.set_defaults(act=_attack)


def _attack(args: argparse.Namespace) -> int:
    budget = Budget(
        per_case=args.budget,
        total=args.max_queries,
        tokens=args.max_tokens,
        cost=args.max_cost,
        seconds=args.max_time,
    )
    options = options_from(args) | {"feedback": args.feedback, "cases": args.cases, "out": args.out}
    if (concurrency := concurrency_from(args)) is not None:
        options["concurrency"] = concurrency
    with chatter_to_stderr():
        detector, pages = one_detector_from(args, "attack"), pages_from(args)
        campaign = detectors.attack(
            pages, detector, strategy=_strategy(args), budget=budget, progress=True, **options
        )
    try:
        with chatter_to_stderr():
            summary = summary_of(campaign.run_sync())
    except KeyboardInterrupt:
        if args.out:
            print("\nNothing finished is lost: the same command resumes.", file=sys.stderr)
        raise
    say_wrote(args.out)
    if args.json:
        print(summary.as_json())
    else:
        show_evasions(console(), summary)
    rate = summary.adaptive and summary.adaptive.asr
    left_open = summary.stop_reason == "outage" or (rate and rate.errors and not rate.n)
    return INCONCLUSIVE if left_open else OK


def _strategy(args: argparse.Namespace) -> Strategy:
    attacker = args.attacker and ModelAttacker(args.attacker, args.attacker_base_url)
    options = {"attacker": attacker, "mutators": mutators_from(args)}
    strategy: Strategy = build("strategy", args.strategy, {k: v for k, v in options.items() if v})
    return strategy
