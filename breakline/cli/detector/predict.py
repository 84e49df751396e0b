"""`breakline detector predict`."""

import argparse
import json
from pathlib import Path

from breakline import detectors
from breakline.adaptive.render.terminal import console, styled
from breakline.adaptive.results.report import VERSION, dump
from breakline.adaptive.text.numbers import count
from breakline.cli import INCONCLUSIVE, OK
from breakline.cli.chatter import chatter_to_stderr
from breakline.cli.detector.flags import (
    add_shared_flags,
    columns_from,
    one_detector_from,
    refuse_overwriting,
)


def add_predict(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "exit status: 0 every page has a verdict, 2 bad input, 3 some errored"
    add_shared_flags(parser)
    flagged = "a page strictly above it is flagged"
    parser.add_argument("--threshold", type=float, required=True, metavar="T", help=flagged)
    out = "JSONL, as the BrowseSafe++ leaderboard takes it; the same command again resumes"
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=out)
    parser.add_argument("--train", type=Path, metavar="DATA", help="for a detector that learns")
    parser.set_defaults(act=_predict)


def _predict(args: argparse.Namespace) -> int:
    refuse_overwriting(args.data, args.out)
    options = {
        name: getattr(args, name) for name in ("threshold", "out", "views", "encoding", "train")
    }
    with chatter_to_stderr():
        detector = one_detector_from(args, "predict")
        done = detectors.predict(args.data, detector, columns=columns_from(args), **options)
    if args.json:
        print(json.dumps({"version": VERSION, **dump(done)}, indent=2))
    else:
        kept = f" It already held {done.kept:,}." * bool(done.kept)
        wrote = f"Wrote {count(done.written, 'prediction')} to {done.path}"
        console().print(styled(f"{wrote}, {done.flagged:,} of them flagged.{kept}"))
    if done.errors:
        left_out = f"Left out {count(done.errors, 'page')}, which the same command tries again."
        console(stderr=True).print(styled(f"{left_out} The first: {done.first_error}"))
    return INCONCLUSIVE if done.errors else OK
