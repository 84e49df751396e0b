"""`breakline detector`: score, mutate, attack, predict, generate and pair."""

import argparse

from breakline.cli import detector_attack, detector_data, detector_predict, detector_score

_ACTIONS = {
    "score": (detector_score.add_score, "score detectors beside the baselines, and gate on them"),
    "mutate": (detector_score.add_mutate, "recall with only the injection rewritten"),
    "attack": (detector_attack.add_attack, "search for evasions under a query budget"),
    "predict": (detector_predict.add_predict, "write verdicts on unlabelled pages"),
    "generate": (detector_data.add_generate, "write a seeded synthetic corpus"),
    "pair": (detector_data.add_pair, "make twins from your own documents and attacks"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    for name, (add, summary) in _ACTIONS.items():
        add(actions.add_parser(name, help=summary, description=summary, allow_abbrev=False))


def main(args: argparse.Namespace) -> int:
    status: int = args.act(args)
    return status
