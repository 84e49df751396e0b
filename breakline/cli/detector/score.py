"""`breakline detector score`, and `mutate`, which is the same with every built-in mutator."""

import argparse
import json
from pathlib import Path

from breakline import detectors
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.terminal import console, say_wrote
from breakline.adaptive.render.verdicts import show_gate
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.text.files import write_text
from breakline.cli import INCONCLUSIVE, OK
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.detector.flags import (
    add_labelled_flags,
    add_mutator_flag,
    commas,
    detectors_from,
    mutators_from,
    options_from,
    pages_from,
    refuse_overwriting,
)
from breakline.detectors.data.saving import json_lines
from breakline.detectors.render.terminal import show_scorecard
from breakline.detectors.report import DetectorReport
from breakline.detectors.scorecard import gate_limits
from breakline.strategies.base import built_in_mutators

_LIMITS = {
    "min_tpr": "the least that TPR's 95%% lower bound may be",
    "max_fpr": "the most that FPR's 95%% upper bound may be",
    "min_family_recall": "the least that the weakest family's recall may be",
}


def add_score(parser: argparse.ArgumentParser, mutate: bool = False) -> None:
    parser.set_defaults(act=_score, mutate=mutate)
    parser.epilog = "exit status: 0 done or passed, 1 failed, 2 bad input, 3 inconclusive"
    add_labelled_flags(parser)
    add_mutator_flag(parser)
    group = parser.add_argument_group("the figures")
    budget = "the false-positive budget (0.01); of several, the first is the headline's"
    group.add_argument("--fpr", type=shares, action="extend", metavar="P[,P]", help=budget)
    group.add_argument(
        "--no-baselines", dest="baselines", action="store_false", help="score yours alone"
    )
    group.add_argument("--prevalence", type=float, metavar="P", help="give precision at this rate")
    group.add_argument("--resample", choices=("pair", "source"), help="by default, as it is split")
    group.add_argument("--draws", type=int, metavar="N", help="of the bootstrap (1000)")
    group.add_argument("--seeds", type=int, metavar="N", help="split N times over")
    calendar = "also slide a split along the calendar, training on this many months (6)"
    group.add_argument("--calendar", type=int, nargs="?", const=6, metavar="MONTHS", help=calendar)
    group.add_argument("--predictions", type=Path, metavar="FILE", help="write each score as JSONL")
    group.add_argument("--html", type=Path, metavar="FILE", help="write a report")
    group = parser.add_argument_group("the gate, from 0 to 1")
    for name, about in _LIMITS.items():
        group.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="P", help=about)


def shares(text: str) -> list[float]:
    return [float(part) for part in commas(text)]


def _score(args: argparse.Namespace) -> int:
    limits = gate_limits(**{name: getattr(args, name) for name in _LIMITS})
    if limits and not args.detector:
        raise ConfigError("The gate needs a --detector to judge.")
    refuse_overwriting(args.data, args.predictions, args.html)
    pages, options = pages_from(args), options_from(args)
    with chatter_to_stderr():
        options["mutators"] = mutators_from(args) or (built_in_mutators() if args.mutate else ())
        card = detectors.score(pages, *detectors_from(args), **options)
    verdict = card.gate(**limits) if limits else None
    report = card.report
    _show(report, verdict, as_json=args.json)
    if args.predictions:
        write_text(args.predictions, json_lines(card.predictions()))
    if args.html:
        from breakline.detectors.render.page import detector_page

        write_text(args.html, detector_page(report, verdict))
    say_wrote(args.predictions, args.html)
    if verdict is not None:
        return verdict.exit_code
    return OK if report.measured else INCONCLUSIVE


def _show(report: DetectorReport, verdict: Verdict | None, *, as_json: bool) -> None:
    if as_json:
        gate = None if verdict is None else verdict.summary()
        print(json.dumps(report.summary() | {"gate": gate}, indent=2))
        for warning in report.warnings:
            console(stderr=True).print(f"Warning: {warning}", soft_wrap=True)
        return
    out = console()
    show_scorecard(out, report)
    if verdict is not None:
        out.print()
        show_gate(out, verdict)
