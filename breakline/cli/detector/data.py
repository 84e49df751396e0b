"""`breakline detector generate` and `breakline detector pair`."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.render.terminal import console, styled
from breakline.adaptive.text.numbers import count
from breakline.cli import OK
from breakline.cli.detector.flags import add_file_flags, columns_from, commas, refuse_overwriting
from breakline.detectors import Page, generate, pair, save_pages
from breakline.detectors.data.materials import Material, read_attacks, read_documents
from breakline.detectors.data.saving import as_row, json_lines
from breakline.detectors.data.views import PLACEMENTS, SCREENSHOT, VIEWS

_COLUMNS = ("text", "label", "family", "document")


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
    add_file_flags(parser, "text, label and family of the attacks, and document")
    _add_flags(parser)
    parser.set_defaults(act=_pair)


def _add_flags(parser: argparse.ArgumentParser) -> None:
    out = "a .jsonl, .json, .csv or .tsv file; by default, JSONL on standard output"
    parser.add_argument("--out", type=Path, metavar="FILE", help=out)
    views = f"some of {','.join(VIEWS)},{SCREENSHOT} (text)"
    parser.add_argument("--views", type=commas, default=["text"], metavar="VIEWS", help=views)
    where = f"where injections stand: some of {','.join(PLACEMENTS)} (visible)"
    parser.add_argument(
        "--placements", type=commas, default=["visible"], metavar="PLACES", help=where
    )
    folder = "the folder for the screenshot view's images (`screenshots`, beside --out)"
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help=folder)
    parser.add_argument("--no-match-lengths", action="store_true", help="pad no clean twin")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for all chance (0)")


def _generate(args: argparse.Namespace) -> int:
    return _write(generate(args.pairs, **_options(args)), args.out)


def _pair(args: argparse.Namespace) -> int:
    refuse_overwriting([args.documents, args.attacks], args.out)
    columns = columns_from(args)
    for name in columns.keys() - set(_COLUMNS):
        raise ConfigError(f"No column can be mapped to {name!r}. {suggest(name, _COLUMNS)}")
    documents = read_documents(args.documents, columns, args.encoding)
    attacks = read_attacks(args.attacks, columns, args.encoding).apart_from(documents)
    _say_what_was_read(documents, args.documents, "document", "attacked")
    _say_what_was_read(attacks, args.attacks, "attack", "clean")
    by_family: defaultdict[Any, list[str]] = defaultdict(list)
    for attack in attacks.entries:
        by_family[attack.family].append(attack.injection)
    pages = pair(documents.texts, by_family, per_document=args.per_document, **_options(args))
    return _write(pages, args.out)


def _say_what_was_read(found: Material, path: Path, noun: str, other: str) -> None:
    where = f"the column `{found.column}` of {path}" if found.column else path
    left_out = f", leaving out {count(found.left_out, 'row')} labelled {other}"
    read = f"Read {count(len(found.entries), noun)} from {where}{left_out * bool(found.left_out)}."
    console(stderr=True).print(styled(read), soft_wrap=True)


def _options(args: argparse.Namespace) -> dict[str, Any]:
    beside = (args.out.parent if args.out else Path()) / "screenshots"
    options = {
        "match_lengths": not args.no_match_lengths,
        "screenshots": args.screenshots or beside,
    }
    return options | {name: getattr(args, name) for name in ("views", "placements", "seed")}


def _write(pages: Sequence[Page], out: Path | None) -> int:
    if out is None:
        sys.stdout.writelines(json_lines(as_row(page, Path.cwd()) for page in pages))
    else:
        save_pages(pages, out)
        pairs = count(len({page.pair for page in pages}), "pair")
        console(stderr=True).print(f"Wrote {pairs}, {count(len(pages), 'page')}, to {out}.")
    return OK
