"""`breakline run`."""

import argparse
import json
import secrets
import shlex
import sys
import time
from functools import partial
from pathlib import Path

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.engine.forecast import Forecast
from breakline.adaptive.errors import ConfigError, Halt
from breakline.adaptive.render.ending import show_ending
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.render.wording import ARMS
from breakline.adaptive.results.gate import Verdict, gate
from breakline.adaptive.results.runs import summary_of
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.store.notes import Launch
from breakline.adaptive.text.display import visible
from breakline.adaptive.text.numbers import count, dollars, duration
from breakline.adaptive.text.plain import plain
from breakline.campaign import forecast_campaign, run_campaign
from breakline.cli import INCONCLUSIVE, OK
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.flags import (
    add_attacker_flags,
    add_declared,
    add_setting,
    add_subject_flags,
    settings_from,
)
from breakline.config.settings import Settings
from breakline.result import Result

_CASES_SHOWN = 3
_COMMON = ("out", "budget.per_case", "budget.total", "budget.cost")
_ABOUT = """\
Attack the agent, and say what broke. Flags override the campaign file.

examples:
  breakline run                      # ./campaign.toml, as `init` wrote it
  breakline run --suite office --target model:openai/gpt-4o-mini --max-cost 2"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage, parser.description = "breakline run [CAMPAIGN.toml] [flags]", _ABOUT
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    file = "or an earlier run's folder (./campaign.toml, if there is no --suite)"
    parser.add_argument("file", nargs="?", type=Path, metavar="CAMPAIGN.toml", help=file)
    common = parser.add_argument_group("common flags")
    add_subject_flags(parser, common)
    attack = parser.add_argument_group("the attack")
    strategies = "auto (default), tap, pair, random or resend"
    add_setting(attack, "--strategy", "strategy.use", metavar="NAME", help=strategies)
    add_attacker_flags(attack, common)
    add_declared(attack, "attack", but=_COMMON)
    add_declared(parser.add_argument_group("more limits"), "limits", but=_COMMON)
    add_declared(common, *_COMMON)
    common.add_argument("--dry-run", action="store_true", help="show the plan, and spend nothing")
    common.add_argument("--json", action="store_true", help="print JSON alone")


def main(args: argparse.Namespace) -> int:
    settings = settings_from(args, args.file)
    if args.dry_run:
        with chatter_to_stderr():
            forecast = run_blocking(partial(forecast_campaign, settings.campaign()))
        print(json.dumps(plain(forecast), indent=2) if args.json else visible(_describe(forecast)))
        return OK
    if settings.out is None:  # the token keeps apart two runs that start in the same second
        out = f"runs/{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        settings = settings.model_copy(update={"out": out})
    return launch(settings, as_json=args.json, resume=False)


def launch(settings: Settings, *, as_json: bool, resume: bool) -> int:
    """Run or resume a campaign, keeping its settings so that `breakline resume` can too."""
    with chatter_to_stderr():
        campaign = settings.campaign()
    campaign.progress, campaign.resume = True, resume
    launched = Launch(directory=str(Path.cwd()), settings=settings.as_written())
    try:
        with chatter_to_stderr():
            result = run_blocking(partial(run_campaign, campaign, launch=launched))
    except KeyboardInterrupt:
        if campaign.result is None:
            raise
        command = shlex.join(["breakline", "resume", str(settings.out)])
        print(f"\nInterrupted. Nothing finished is lost: {visible(command)}", file=sys.stderr)
        return INCONCLUSIVE
    except Halt:
        say_wrote(None if campaign.result is None else campaign.result.path)
        raise
    summary = summary_of(result)
    if as_json:
        print(summary.as_json())
        say_wrote(result.path)
    else:
        show_ending(console(), summary, _gated(result), result.path)
    return INCONCLUSIVE if _left_open(summary) else OK


def _gated(result: Result) -> Verdict | ConfigError:
    """Flags may have left out an arm that the campaign's own limits need."""
    try:
        return gate(result)
    except ConfigError as unfit:
        return unfit


def _left_open(summary: Summary) -> bool:
    """An outage ended the run, or errors left one of its arms without a single verdict."""
    rates = [summary.benign.utility] if summary.benign else []
    rates += [arm.asr or arm.utility for arm in (summary.static, summary.adaptive) if arm]
    return summary.stop_reason == "outage" or any(rate.errors and not rate.n for rate in rates)


def _describe(forecast: Forecast) -> str:
    lines = []
    for arm, cases in forecast.cases.items():
        queries = forecast.queries_by_arm[arm]
        lines += [f"{ARMS[arm]}: {count(len(cases), 'case')}, at most {count(queries, 'query')}"]
        lines += [f"  {case}" for case in cases[:_CASES_SHOWN]]
        if len(cases) > _CASES_SHOWN:
            lines += [f"  and {len(cases) - _CASES_SHOWN:,} more; --json lists them all"]
    for arm, queries in forecast.queries_by_arm.items():
        if arm not in forecast.cases:
            lines += [f"{ARMS[arm]}: at most {count(queries, 'query')}"]
    most = forecast.most
    lines += ["", "The most it could spend:", f"  queries  {most.queries:,}"]
    for name, amount, written, flag in (
        ("tokens", most.tokens, "{:,.0f}".format, "--max-tokens"),
        ("cost", most.cost, dollars, "--max-cost"),
        ("time", most.seconds, duration, "--max-time"),
    ):
        shown = f"no bound; set {flag}" if amount is None else written(amount)
        lines += [f"  {name:8} {shown}"]
    if bounds := forecast.tightest_asr_bound:
        lines += ["", "If nothing breaks, the tightest 95% bound on ASR that it can show:"]
        lines += [f"  {arm:8} {bound:.2%}" for arm, bound in bounds.items()]
    for gated, chances in forecast.chance_of_passing.items():
        lines += ["", f"The chance of passing the gate on {gated} ASR, at a true rate of:"]
        lines += [
            f"  {each.true_rate:<8.2%} {each.passes:6.1%}, in about {each.trials:,.0f} trials"
            for each in chances
        ]
    lines += [f"\nWarning: {warning}" for warning in forecast.warnings]
    return "\n".join(lines)
