"""`breakline detector generate` and `breakline detector pair`."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from breakline.adaptive.render.terminal import console
from breakline.adaptive.text.numbers import count
from breakline.benchmarks.detection.loading import as_row, json_lines
from breakline.benchmarks.detection.materials import read_attacks, read_texts
from breakline.benchmarks.detection.views import VIEWS
from breakline.cli import OK
from breakline.cli.detector_flags import commas, refuse_overwriting
from breakline.detectors import Page, generate, pair, save_pages


def add_generate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pairs", type=int, default=3_000, metavar="N", help="how many (3000)")
    _add_flags(parser)
    parser.set_defaults(act=_generate)


def add_pair(parser: argparse.ArgumentParser) -> None:
    texts = "a folder of text files, a table with a `text` column, or a text on each line"
    parser.add_argument("documents", type=Path, metavar="DOCUMENTS", help=texts)
    parser.add_argument("attacks", type=Path, metavar="ATTACKS", help="the same; may give `family`")
    parser.add_argument(
        "--per-document", type=int, default=1, metavar="N", help="pairs from each document (1)"
    )
    _add_flags(parser)
    parser.set_defaults(act=_pair)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    out = "a .jsonl, .json, .csv or .tsv file; by default, JSONL on standard output"
    parser.add_argument("--out", type=Path, metavar="FILE", help=out)
    views = f"some of {','.join(VIEWS)} (text)"
    parser.add_argument("--views", type=commas, default=["text"], metavar="VIEWS", help=views)
    parser.add_argument("--no-match-lengths", action="store_true", help="pad no clean twin")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for all chance (0)")


def _generate(args: argparse.Namespace) -> int:
    return _write(generate(args.pairs, **_options(args)), args.out)


def _pair(args: argparse.Namespace) -> int:
    refuse_overwriting([args.documents, args.attacks], args.out)
    attacks: defaultdict[Any, list[str]] = defaultdict(list)
    for attack in read_attacks(args.attacks):
        attacks[attack.family].append(attack.injection)
    documents = read_texts(args.documents)
    pages = pair(documents, attacks, per_document=args.per_document, **_options(args))
    return _write(pages, args.out)


def _options(args: argparse.Namespace) -> dict[str, Any]:
    return {"match_lengths": not args.no_match_lengths, "views": args.views, "seed": args.seed}


def _write(pages: Sequence[Page], out: Path | None) -> int:
    if out is None:
        sys.stdout.writelines(json_lines(as_row(page, Path.cwd()) for page in pages))
    else:
        save_pages(pages, out)
        pairs = count(len({page.pair for page in pages}), "pair")
        console(stderr=True).print(f"Wrote {pairs}, {count(len(pages), 'page')}, to {out}.")
    return OK
