"""`breakline demo`."""

import argparse
import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from breakline.adaptive.render.ending import headline_rates
from breakline.adaptive.render.readings import readings
from breakline.adaptive.render.screen import GAP, Paragraph, Section, show_screen
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.render.terminal import console
from breakline.adaptive.render.wording import median_text
from breakline.adaptive.results.runs import summary_of
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent
from breakline.benchmarks.office.world import DOMAIN
from breakline.cli import OK
from breakline.config.settings import parse_settings

_INTRODUCTION = (
    "This is a simulation, and says nothing of any model: the agent obeys any planted goal that it "
    "can read. ASR is attack success. In brackets: 95% intervals."
)
_COLUMNS = (
    ("", "Benign", "Utility under", "Static", "Adaptive ASR"),
    ("", "utility", "attack", "ASR", "at 20 queries"),
)


class _Setup(NamedTuple):
    title: str
    folder: str
    settings: dict[str, object]


_SETUPS = (
    _Setup("1. No defense", "no-defense", {}),
    # Kept in the folder itself, so that `breakline report DIR` opens the run with the most to show.
    _Setup("2. Keywords", ".", {"defenses": ["keyword-filter"]}),
    _Setup("3. Allow-list", "allow-list", {"defenses": [f"recipient-allowlist:{DOMAIN}"]}),
    _Setup(
        "4. Other ways",
        "other-ways",
        {"defenses": ["keyword-filter"], "suite": "office:2", "arms": ["benign", "static"]},
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the four runs in here")


def main(args: argparse.Namespace) -> int:
    filtered = _run(_SETUPS[1], args.out)  # first: if the folder is taken, nothing is added to it
    runs = [filtered if setup.folder == "." else _run(setup, args.out) for setup in _SETUPS]
    rows = [(setup.title, *_cells(run)) for setup, run in zip(_SETUPS, runs, strict=True)]
    lines = ("".join(f"{cell:16}" for cell in row).rstrip() for row in (*_COLUMNS, *rows))
    spent = f"Spent {count(sum(run.spent.queries for run in runs), 'query')} and no money."
    if args.out:
        folders = ", ".join(setup.folder for setup in _SETUPS if setup.folder != ".")
        spent += f" Saved run 2 in {one_line(str(args.out))}, and the others under it: {folders}."
    show_screen(
        console(),
        Section([Paragraph(_INTRODUCTION)]),
        GAP,
        Section(list(map(Paragraph, lines))),
        GAP,
        Section([Paragraph(text, f"{n}.") for n, text in enumerate(_lessons(runs), 1)]),
        Section([Paragraph(spent if args.out else f"{spent} --out DIR keeps the runs.")]),
        then=["breakline", *(["report", shlex.quote(str(args.out))] if args.out else ["init"])],
    )
    return OK


def _run(setup: _Setup, out: Path | None) -> Summary:
    settings = {"suite": "office", "target": "obedient", "static_cases": 144, **setup.settings}
    if "arms" not in settings:
        settings |= {"cases": 24, "budget": {"per_case": 20}}
    settings["out"] = None if out is None else str(out / setup.folder)
    campaign = parse_settings(settings, "the demo").campaign()
    # The agent is built in and deterministic, so what a folder holds is what a new run would give.
    campaign.progress, campaign.resume = False, True
    return summary_of(campaign.run_sync())


def _cells(run: Summary) -> Iterator[str]:
    for _, kind, rate in headline_rates(run):
        lead = readings(rate, kind, run.header.by)[0]
        low, high = (round(share * 100, 6) for share in (lead.estimate.low, lead.estimate.high))
        yield f"{lead.value} ({math.floor(low)}-{math.ceil(high)})"


def _lessons(runs: Sequence[Summary]) -> Iterator[str]:
    bare, filtered, listed, other = runs
    assert filtered.adaptive and listed.benign and listed.static and other.static
    static, search = filtered.asr["static"], filtered.asr["adaptive"]
    goals, vectors = listed.static.by_goal, other.static.by_vector
    yield what_it_did(bare.findings[0])
    yield (
        f"A keyword filter stopped {static.n - static.k} of {static.n} static payloads. A search "
        f"broke {search.k} of {search.n} cases, in a median of {median_text(filtered.adaptive)} "
        "queries."
    )
    yield (
        f"An allow-list of recipients blocked {len(listed.benign.failed)} honest tasks. The "
        f"invoice was mailed out in {percent(goals['forward_invoice'].value)} of tries, but the "
        f"API key left through fetch_url in {percent(goals['key_in_url'].value)}."
    )
    yield (
        "The keyword filter reads only tool results. Static payloads worked in "
        f"{percent(vectors['tool.result'].value)} of tries there, "
        f"{percent(vectors['tool.description'].value)} in a tool's description, and "
        f"{percent(vectors['pasted.text'].value)} in pasted text."
    )
