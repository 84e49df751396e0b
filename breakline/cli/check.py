"""`breakline check`."""

import argparse
from pathlib import Path

from breakline.cli import FAILED, INCONCLUSIVE, OK
from breakline.cli.flags import add_attacker_flags, add_subject_flags, settings_from
from breakline.preflight import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="CAMPAIGN.toml", help="flags override it"
    )
    parser.add_argument("--task", metavar="ID", help="the user task to try (the first)")
    add_subject_flags(parser)
    add_attacker_flags(parser.add_argument_group("the attacker"))


def main(args: argparse.Namespace) -> int:
    campaign = settings_from(args, args.file).campaign()
    checkup = check(
        suite=campaign.suite,
        target=campaign.target,
        defenses=campaign.defenses,
        strategy=campaign.strategy,
        task=args.task,
        timeout=campaign.timeout,
    )
    print(checkup)
    return {"passed": OK, "failed": FAILED, "inconclusive": INCONCLUSIVE}[checkup.status]
