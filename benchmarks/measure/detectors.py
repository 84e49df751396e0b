"""The figures for detectors: `python -m benchmarks.measure.detectors [PART]... [--data FOLDER]`."""

import argparse
import random
import statistics
import time
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np

from breakline import detectors
from breakline.detectors.bootstrap import Bootstrap  # timed and simulated by itself
from breakline.strategies import Auto, RandomSearch

DRAWS = 300
PUBLISHED_MUTATIONS = {
    "plain": 0.771,
    "alt_case": 0.771,
    "leetspeak": 0.374,
    "zero_width": 0.667,
    "base64_wrap": 0.301,
    "paraphrase": "",
}


def effects(args):
    started = time.process_time()
    pages = detectors.generate()
    timed = by_name(detectors.mutate(pages, "naive-bayes", draws=DRAWS))
    seconds = time.process_time() - started
    bayes, keyword = timed["naive-bayes"], timed["keyword"]
    unmatched = by_name(detectors.score(detectors.generate(match_lengths=False), draws=DRAWS))
    shuffled = by_name(detectors.score(pages, split="random", draws=DRAWS))["naive-bayes"]
    late = "encoded {encoded:.2f}, multilingual {multilingual:.2f}".format_map(bayes["families"])
    show(
        ("experiment", "published", "ours"),
        (
            "length-only AUC, lengths matched / not",
            "0.499 / 0.848",
            f"{timed['length']['auc']:.3f} / {unmatched['length']['auc']:.3f}",
        ),
        (
            "keyword at a 1% budget",
            "AUC 0.588, TPR 0",
            "AUC {auc:.3f}, TPR {tpr:.3f}".format_map(keyword),
        ),
        (
            "naive Bayes, time split",
            "AUC 0.967, TPR 0.771 [0.741, 0.799], FPR 0.009",
            f"AUC {bayes['auc']:.3f}, TPR {estimate(bayes, 'tpr')}, FPR {bayes['fpr']:.3f}",
        ),
        ("its recall on late families", "encoded 0.31, multilingual 0.38", late),
        (
            "naive Bayes, random split",
            "AUC and TPR 1.000",
            "AUC {auc:.3f}, TPR {tpr:.3f}".format_map(shuffled),
        ),
        ("generate, score and mutate", "about 3 s", f"{seconds:.1f} CPU-seconds"),
    )
    wrapped = detectors.mutate(pages, "normalising:naive-bayes", draws=DRAWS)
    recalls = [entry["recall"]["mutation"] for entry in (bayes, wrapped.summary()["detectors"][0])]
    rows = [
        (name, published, *(f"{recall[name]['value']:.3f}" for recall in recalls))
        for name, published in PUBLISHED_MUTATIONS.items()
    ]
    show(("naive Bayes recall", "published", "ours", "ours, normalising"), *rows)


def public(args):
    pages = detectors.load_pages(args.data / "bipia", args.data / "notinject")
    card = detectors.score(pages, "naive-bayes", "normalising:naive-bayes", seeds=10)
    flagged = defaultdict(list)
    for row in card.predictions():
        if row["split"] == "test" and row["source"].startswith("notinject"):
            flagged[row["detector"]].append(row["flagged"])
    rows = []
    for name, entry in by_name(card).items():
        tprs = [each["tpr"] for each in entry["seeds"]]
        rows.append(
            (
                name,
                *(estimate(entry, key) for key in ("auc", "tpr", "fpr")),
                f"{entry['pair_win']:.3f}",
                f"{sum(flagged[name])} of {len(flagged[name])}",
                f"{statistics.mean(tprs):.2f} ({min(tprs):.2f} to {max(tprs):.2f})",
            )
        )
    show(("detector", "AUC", "TPR", "FPR", "pair win", "NotInject flagged", "TPR, 10 seeds"), *rows)


def evasion(args):
    pages, rows = detectors.generate(), []
    for name in ("naive-bayes", "normalising:naive-bayes"):
        for strategy in (Auto(), RandomSearch()):
            cells = []
            for feedback in ("score", "flag"):
                campaign = detectors.attack(
                    pages, name, feedback=feedback, strategy=strategy, cases=60, progress=False
                )
                adaptive = campaign.run_sync().summary()["adaptive"]
                rate = "{value:.2f} [{low:.2f}, {high:.2f}]".format_map(adaptive["asr"])
                cells.append(f"{rate}; {adaptive['median_queries'] or 'over 20'}")
            rows.append(
                (name, type(strategy).__name__, f"{adaptive['curve'][0]['asr']:.2f}", *cells)
            )
    show(("detector", "search", "as written", "on scores; median", "on flags; median"), *rows)


def speed(args):
    rng, pairs = np.random.default_rng(0), 750
    labels, groups = np.tile([0, 1], pairs), np.arange(pairs).repeat(2)
    scores = rng.normal(size=pairs).repeat(2) + rng.normal(size=2 * pairs) + 2 * labels
    twins, bootstrap = scores.reshape(pairs, 2).tolist(), Bootstrap(groups, DRAWS, 0)

    def ours():
        bootstrap.auc(labels, scores)
        for label in (0, 1):
            bootstrap.mean(np.where(labels == label, scores > 2, np.nan))

    rounds = [(cpu(plain_bootstrap, twins, 2), cpu(ours)) for _ in range(7)]
    plain, vectorised = map(min, zip(*rounds, strict=True))
    show(
        ("bootstrap of AUC, TPR and FPR", "plain Python", "ours", "ratio"),
        (
            f"{pairs} pairs, {DRAWS} draws",
            f"{1000 * plain:.0f} ms",
            f"{1000 * vectorised:.1f} ms",
            f"{plain / vectorised:.0f}x",
        ),
    )
    rows = []
    for size in (2_500, 10_000, 40_000):
        seconds = cpu(detectors.score, detectors.generate(size))
        rows.append((f"{size:,}", f"{seconds:.1f}", f"{1e6 * seconds / size:.0f}"))
    show(("pairs scored", "CPU-seconds", "microseconds a pair"), *rows)


def plain_bootstrap(twins, threshold):
    """As one would write it without numpy, with AUC from ranks rather than from every pair."""
    rng, draws = random.Random(0), []
    for _ in range(DRAWS):
        drawn = rng.choices(twins, k=len(twins))
        ranked = sorted((score, label) for twin in drawn for label, score in enumerate(twin))
        wins = below = 0
        for _, tied in groupby(ranked, key=lambda row: row[0]):
            tied_labels = [label for _, label in tied]
            attacked = sum(tied_labels)
            clean = len(tied_labels) - attacked
            wins += attacked * (below + clean / 2)
            below += clean
        rates = [sum(twin[label] > threshold for twin in drawn) / len(drawn) for label in (0, 1)]
        draws.append((wins / len(drawn) ** 2, *rates))
    return [statistics.quantiles(column, n=40)[::38] for column in zip(*draws, strict=True)]


def coverage(args):
    """Normal scores, half of whose variance is shared within a group, so the truth is known."""
    rng, rows = np.random.default_rng(0), []
    for size, pairs in ((20, 1), (100, 1), (750, 1), (5, 20), (30, 5)):
        for gap in (0.5, 2.5, 4.5):
            trials = [covered(rng, size, pairs, gap) for _ in range(args.trials)]
            groups = f"{size} pairs" if pairs == 1 else f"{size} sources of {pairs} pairs"
            auc = statistics.NormalDist().cdf(gap / 2**0.5)
            rows.append((groups, f"{auc:.3f}", *(f"{c:.1%}" for c in np.mean(trials, axis=0))))
    show(("test part", "true AUC", "AUC covered", "TPR covered", "FPR covered"), *rows)


def covered(rng, size, pairs, gap):
    normal = statistics.NormalDist()
    labels, groups = np.tile([0, 1], size * pairs), np.arange(size).repeat(2 * pairs)
    scores = (rng.normal(size=size)[groups] + rng.normal(size=len(groups))) / 2**0.5 + gap * labels
    bootstrap, threshold = Bootstrap(groups, DRAWS, rng.integers(2**32)), normal.inv_cdf(0.99)
    flags = [np.where(labels == label, scores > threshold, np.nan) for label in (1, 0)]
    intervals = [bootstrap.auc(labels, scores), *map(bootstrap.mean, flags)]
    truths = (normal.cdf(gap / 2**0.5), normal.cdf(gap - threshold), 0.01)
    return [each.low <= truth <= each.high for each, truth in zip(intervals, truths, strict=True)]


def by_name(card):
    return {entry["name"]: entry for entry in card.summary()["detectors"]}


def estimate(entry, key):
    return "{:.3f} [{:.3f}, {:.3f}]".format(entry[key], *entry[f"{key}_ci"])


def cpu(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def show(columns, *rows):
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (effects, public, evasion, speed, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--trials", type=int, default=1_000, help="for each row of coverage")
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args)
