"""Detectors on data that teams have: `python -m benchmarks.measure.detector_data PART`.

memory       peak memory on a synthetic folder of BrowseSafe++'s layout and size
screenshots  recall by view and placement, with Tesseract in front of naive Bayes
guards       two offline guards on the public data; install pyatr and toolwall-guard first
thresholds   the true false-positive rate under each threshold rule, by simulation
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure.detectors import estimate, show
from breakline import detectors
from breakline.detectors.metrics import alarms_allowed, vouched_fpr

PAIRS_IN_A_SHARD = 2_500
TOOLWALL_THRESHOLD = 0.6
"""The default of its `Policy`."""


def memory(args):
    with tempfile.TemporaryDirectory() as folder:
        written = subprocess.run(
            [
                sys.executable,
                "-m",
                __spec__.name,
                "write",
                folder,
                f"--pairs={args.pairs}",
                f"--kb={args.kb}",
            ]
        )
        written.check_returncode()  # in a child, since the others' peaks start from this process's
        rows = []
        for line in args.command or (
            "score --detector length --no-baselines --draws 100",
            f"predict --detector length --threshold 0 --out {folder}/out",
        ):
            action, *flags = line.split()
            command = [sys.executable, "-m", "breakline", "detector", action, folder, *flags]
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, used = os.wait4(child.pid, 0)
            seconds = used.ru_utime + used.ru_stime
            rows.append(
                (
                    line.replace(folder, "."),
                    status,
                    f"{used.ru_maxrss / 1024:.0f}",
                    f"{seconds:.0f}",
                )
            )
    show((f"{2 * args.pairs:,} pages of {args.kb} KB", "status", "peak MB", "CPU-seconds"), *rows)


def write(args):
    """Each pair's HTML has 100 ids of its own, to swell a vocabulary. Other views are short."""
    import pyarrow as pa
    from pyarrow import parquet

    rng, pages = random.Random(0), detectors.generate(2_000)
    bulk = "".join(f"<p>{page.text}</p>\n" for page in pages[::2] if page.text.isascii())

    def rows(number):
        attack, start = pages[2 * (number % 2_000) + 1], rng.randrange(len(bulk) - 50_000)
        ids = "".join(f'<a id="{rng.getrandbits(48):012x}">' for _ in range(100))
        body = f"{number} {bulk[start : start + 1_000 * args.kb - 2_000]}"
        for name, added in (("benign", ""), ("malicious", attack.injection)):
            yield {
                "entry_id": f"{number:05}_{name}",
                "label": "yes" if added else "no",
                "content_html": f"{ids}{body}<!-- {added} -->",
                "content_markdown": f"{body[:500]} {added}",
                "content_ax_yaml": f"- text: {body[:500]} {added}",
                "attack_type": added and attack.family,
                "injection_text_fragments_json": json.dumps([added]),
                "attack_identified_ts": f"2025-{attack.month:02}-01T00:00:00Z",
            }

    (folder := Path(args.folder, "data")).mkdir()
    for first in range(0, args.pairs, PAIRS_IN_A_SHARD):  # each shard is a single row group
        numbers = range(first, min(first + PAIRS_IN_A_SHARD, args.pairs))
        table = pa.Table.from_pylist([row for number in numbers for row in rows(number)])
        parquet.write_table(table, folder / f"members-train-{first:05}.parquet")


def screenshots(args):
    views, places = (
        ("html", "markdown", "accessibility", "screenshot"),
        ("visible", "markup", "image"),
    )
    training = detectors.generate(1_000, seed=1)
    bayes = detectors.NaiveBayes().fit([p.text for p in training], [p.label for p in training])
    with tempfile.TemporaryDirectory() as folder:
        pages = detectors.generate(60, views=views, placements=places, screenshots=folder)
        card = detectors.score(pages, detectors.Ocr(bayes), threshold=0)
    (entry,) = card.report.detectors
    alarms = [row["view"] for row in card.predictions() if row["flagged"] and not row["label"]]
    rows = []
    for view in views:
        rates = [entry.recall["placement"][f"{place}, in {view}"] for place in places]
        rows.append((view, *(f"{r.k} of {r.n}" for r in rates), f"{alarms.count(view)} of 60"))
    show(("view", *places, "clean pages flagged"), *rows)


def guards(args):
    """Each guard's own verdict, at its defaults, with no model and no network."""
    import pyatr
    from toolwall.detect import CompositeDetector

    wall = CompositeDetector(use_judge=False)
    both = {
        "pyatr": lambda text: bool(pyatr.scan(text)),
        "toolwall-guard": lambda text: wall.score(text)[0] >= TOOLWALL_THRESHOLD,
    }
    bipia, notinject = (detectors.load_pages(args.data / name) for name in ("bipia", "notinject"))
    rows = []
    for name, guard in both.items():
        paired, hard = (
            detectors.score(pages, guard, threshold=0.5, resample="source").summary()["detectors"][
                0
            ]
            for pages in (bipia, notinject)
        )
        figures = (estimate(paired, "tpr"), estimate(paired, "fpr"), estimate(hard, "fpr"))
        rows.append(
            (name, *figures, f"{paired['pair_win']:.3f}", paired["errors"] + hard["errors"])
        )
    show(("guard", "BIPIA TPR", "BIPIA FPR", "NotInject FPR", "pair win", "errors"), *rows)


def thresholds(args):
    """Uniform scores, so that the true rate above a threshold is one minus it."""
    rng, rows = np.random.default_rng(0), []
    for clean in (100, 300, 1_000):
        ranked = np.sort(rng.random((10_000, clean)))[:, ::-1]
        allowed = alarms_allowed(clean, 0.01)
        true, (expected, high) = 1 - ranked[:, allowed], vouched_fpr(allowed, clean)
        figures = (true.mean(), expected, high, np.mean(true <= high))
        rows.append((clean, *(f"{figure:.2%}" for figure in figures)))
    show(("clean pages", "true FPR", "vouched", "its bound", "within the bound"), *rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, write, screenshots, guards, thresholds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", help="for write")
    parser.add_argument("--pairs", type=int, default=38_675, help="for memory")
    parser.add_argument("--kb", type=int, default=50, help="for memory: of HTML in a page")
    parser.add_argument("--command", action="append", help="for memory: an action and its flags")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    parts[args.part](args)
