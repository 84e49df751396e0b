"""The flags that the actions of `breakline detector` share."""

import argparse
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.rows import parse_columns
from breakline.config.registry import build
from breakline.detectors import Page, load_pages
from breakline.detectors.guards.detector import Detector
from breakline.detectors.names import find_detector, options_of
from breakline.detectors.options import ScoringOptions
from breakline.strategies.payloads.mutators import Mutator

_DETECTORS = (
    "length, keyword, naive-bayes, http://URL, hf:MODEL, MODULE:ATTR, normalising:ANY or ocr:ANY"
)
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "headers": (
        "--header",
        {"action": "append", "metavar": "'NAME: VALUE'", "help": "for HTTP; fills in ${VARIABLE}"},
    ),
    "body": ("--body", {"metavar": "JSON", "help": "what to post, with {text} in it"}),
    "score_path": ("--score-path", {"metavar": "PATH", "help": "in the answer (score)"}),
    "labels": (
        "--score-labels",
        {"metavar": "LABEL=SCORE,...", "help": "if the answer is a label"},
    ),
    "require": (
        "--require",
        {"action": "append", "metavar": "PATH=VALUE", "help": "or else the answer is an error"},
    ),
    "concurrency": ("--concurrency", {"type": int, "metavar": "N", "help": "calls at once"}),
    "retries": ("--retries", {"type": int, "metavar": "N", "help": "for HTTP (3)"}),
    "timeout": ("--timeout", {"type": float, "metavar": "SECONDS", "help": "for HTTP (30)"}),
    "cache": ("--cache", {"type": Path, "metavar": "FILE", "help": "keeps HTTP scores"}),
    "version": ("--detector-version", {"metavar": "TEXT", "help": "a new one misses the cache"}),
    "images": ("--images", {"action": "store_true", "help": "send each page's image over HTTP"}),
    "batch_size": ("--batch-size", {"type": int, "metavar": "N", "help": "it takes a list"}),
    "label": ("--label", {"metavar": "NAME", "help": "the hf model's labels for an attack"}),
    "window": ("--window", {"type": int, "metavar": "TOKENS", "help": "for hf (the model's most)"}),
    "device": ("--device", {"metavar": "NAME", "help": "for hf (cpu)"}),
    "trust_remote_code": (
        "--trust-remote-code",
        {"action": "store_true", "help": "let an hf model run its own code"},
    ),
}
_PREFIX = "detector:"
_LABELS = {"clean": 0, "attacked": 1}


def add_shared_flags(parser: argparse.ArgumentParser) -> None:
    """For every action that runs a detector on data."""
    data = (
        "JSONL, JSON, CSV, TSV or Parquet files, or the folder of BrowseSafe++, BIPIA or NotInject"
    )
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help=data)
    parser.add_argument("--detector", action="append", default=[], metavar="NAME", help=_DETECTORS)
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    add_file_flags(parser, "text=COLUMN,label=COLUMN,...")
    parser.add_argument("--views", type=commas, metavar="VIEWS", help="read only these (all)")
    group = parser.add_argument_group("for each detector that takes them")
    for name, (flag, options) in _OPTIONS.items():
        group.add_argument(flag, dest=_PREFIX + name, default=argparse.SUPPRESS, **options)


def add_file_flags(parser: argparse.ArgumentParser, columns: str) -> None:
    parser.add_argument("--columns", metavar="NAME=COLUMN,...", help=f"which to read: {columns}")
    parser.add_argument(
        "--encoding", metavar="NAME", help="if not Unicode; otherwise it is guessed"
    )


def add_labelled_flags(parser: argparse.ArgumentParser) -> None:
    """For the actions that split labelled data, and set a threshold on it."""
    add_shared_flags(parser)
    group = parser.add_argument_group("the data and the threshold")
    group.add_argument("--all", choices=_LABELS, help="what rows with no label are")
    default = "by default time if it can be, else source if there are many, else random"
    group.add_argument("--split", choices=("time", "random", "source"), help=default)
    cuts = "the month or date at which validation begins, and then test (7,10)"
    group.add_argument("--cuts", type=commas, metavar="A,B", help=cuts)
    group.add_argument("--seed", type=int, default=0, metavar="N", help="for all chance (0)")
    group.add_argument("--date-order", choices=("dmy", "mdy"), help="for dates like 01/02/2024")
    given = "flag scores above this, and test on every page"
    group.add_argument("--threshold", type=float, metavar="T", help=given)


def add_mutator_flag(parser: argparse.ArgumentParser) -> None:
    names = "a built-in one, such as leetspeak, or MODULE:ATTR; may repeat"
    parser.add_argument("--mutator", action="append", metavar="NAME", help=names)


def commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def pages_from(args: argparse.Namespace) -> list[Page]:
    return load_pages(
        *args.data,
        columns=columns_from(args),
        label=_LABELS.get(args.all),
        views=args.views,
        date_order=args.date_order,
        encoding=args.encoding,
    )


def options_from(args: argparse.Namespace) -> dict[str, Any]:
    """The scoring options that were given."""
    return {
        k: v for k, v in vars(args).items() if k in ScoringOptions.model_fields and v is not None
    }


def columns_from(args: argparse.Namespace) -> dict[str, str]:
    return parse_columns(args.columns) if args.columns else {}


def one_detector_from(args: argparse.Namespace, action: str) -> Detector:
    if len(args.detector) != 1:
        raise ConfigError(f"{action} takes one --detector, and was given {len(args.detector)}.")
    return detectors_from(args)[0]


def mutators_from(args: argparse.Namespace) -> list[Mutator] | None:
    return [build("mutator", name) for name in args.mutator] if args.mutator else None


def detectors_from(args: argparse.Namespace) -> list[Detector]:
    given = {k.removeprefix(_PREFIX): v for k, v in vars(args).items() if k.startswith(_PREFIX)}
    if "headers" in given:
        given["headers"] = dict(map(_header, given["headers"]))
    if "require" in given:
        given["require"] = dict(_pair("--require", text, str) for text in given["require"])
    if "labels" in given:
        given["labels"] = dict(_pair("--score-labels", t, float) for t in commas(given["labels"]))
    taken = [options_of(name) for name in args.detector]
    for option in given.keys() - {"concurrency"}.union(*taken):  # which a campaign takes too
        raise ConfigError(f"{_OPTIONS[option][0]} applies to none of the detectors given.")
    return [
        find_detector(name, **{key: given[key] for key in given.keys() & options})
        for name, options in zip(args.detector, taken, strict=True)
    ]


def concurrency_from(args: argparse.Namespace) -> int | None:
    return getattr(args, f"{_PREFIX}concurrency", None)


def refuse_overwriting(inputs: list[Path], *outputs: Path | None) -> None:
    for output in filter(None, outputs):
        if output.is_dir():
            raise ConfigError(f"{output} is a folder; expected the name of a file to write.")
        if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
            raise ConfigError(f"{output} is one of the inputs. Write to another file.")


def _pair(flag: str, text: str, kind: type[str | float]) -> tuple[str, str | float]:
    try:
        name, value = text.split("=", 1)
        return name.strip(), kind(value.strip())
    except ValueError:
        raise ConfigError(f"{flag} has {text!r}; expected NAME=VALUE, as in BLOCK=1.") from None


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:  # not shown, since it may be a bare key
        raise ConfigError("--header needs a colon, as in 'Authorization: Bearer ${KEY}'.")
    return name.strip(), value.strip()
