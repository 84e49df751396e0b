"""`breakline detector`: score, mutate, attack, predict, generate and pair."""

import argparse
from collections.abc import Callable
from functools import partial

from breakline.cli.detector import attack, data, predict, score

_ACTIONS: dict[str, tuple[Callable[[argparse.ArgumentParser], None], str]] = {
    "score": (score.add_score, "score detectors beside the baselines, and gate on them"),
    "mutate": (partial(score.add_score, mutate=True), "recall with only the injection rewritten"),
    "attack": (attack.add_attack, "search for evasions under a query budget"),
    "predict": (predict.add_predict, "write verdicts on unlabelled pages"),
    "generate": (data.add_generate, "write a seeded synthetic corpus"),
    "pair": (data.add_pair, "make twins from your own documents and attacks"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for name, (add, summary) in _ACTIONS.items():
        add(actions.add_parser(name, help=summary, description=summary, allow_abbrev=False))


def main(args: argparse.Namespace) -> int:
    status: int = args.act(args)
    return status
