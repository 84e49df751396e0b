"""`breakline promote`."""

import argparse
import shlex
from pathlib import Path

from breakline.adaptive.render.terminal import console, show_next
from breakline.adaptive.results.promote import is_promoted, promote
from breakline.adaptive.text.numbers import count
from breakline.cli import OK
from breakline.result import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder")
    parser.add_argument(
        "--to", type=Path, required=True, metavar="CORPUS", help="the folder of fixtures"
    )
    parser.add_argument("--all", action="store_true", help="every finding that was not rejected")
    parser.add_argument(
        "--known-open", action="store_true", help="mark the new fixtures as not fixed yet"
    )


def main(args: argparse.Namespace) -> int:
    result, out = load(args.dir), console()
    findings = result.findings(all=True)
    chosen = sum(is_promoted(finding, args.all) for finding in findings)
    if not findings:
        out.print("The run has no findings, so there is nothing to promote.")
    elif not chosen:
        out.print(
            f"Nothing was promoted: the run has {count(len(findings), 'finding')}, and none is "
            "accepted. Accept some, or promote this run's undecided ones with --all."
        )
        show_next(out, ["breakline", "triage", shlex.quote(str(args.dir))])
    else:
        written = promote(result, args.to, all=args.all, known_open=args.known_open)
        for path in written:
            out.print(str(path), soft_wrap=True)
        already = f"; the corpus already covers {chosen - len(written):,}" * (chosen > len(written))
        out.print(f"Wrote {count(len(written), 'fixture')}{already}.")
        show_next(out, ["breakline", "replay", shlex.quote(str(args.to))])
    return OK
