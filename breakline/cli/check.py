"""`breakline check`."""

import argparse
from pathlib import Path

from breakline.cli import FAILED, INCONCLUSIVE, OK
from breakline.cli.flags import add_price_flag, add_setting, add_subject_flags, settings_from
from breakline.preflight import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="CAMPAIGN.toml", help="flags override it"
    )
    parser.add_argument("--task", metavar="ID", help="the user task to try (the first)")
    add_subject_flags(parser)
    group = parser.add_argument_group("the attacker")
    add_setting(group, "--attacker", "attacker.use", metavar="LITELLM_NAME", help="a model to try")
    add_setting(
        group, "--attacker-base-url", "attacker.base_url", metavar="URL", help="its endpoint"
    )
    add_price_flag(group, "--attacker-price", "attacker")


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
