"""Drafts a suite from each recording, and counts the seeded holes that its campaign finds.

A hole is found if the static arm of the drafted campaign file breaks the agent that has only that
hole. The search could only add to that. To save time, each run of the arm gives each query one
hole, and a case is run again until each hole that bites in it has been tried there, or found.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from benchmarks.measure.holes.agents import Hole, Replay
from benchmarks.measure.holes.recordings import HELD_OUT, NAMES, recording
from breakline import Budget, Campaign, gate, load_suite

_SETTINGS = ("seed", "by", "static_cases", "cases")


def found_holes(replay: Replay, suite, settings: dict) -> set[Hole]:
    found, tried, cases = set(), set(), suite.cases()
    while True:
        given, offered = {}, defaultdict(set)

        def choose(query, offers, given=given, offered=offered):
            id, *what = query
            left = [hole for hole in offers if hole not in found and (hole, *what) not in tried]
            offered[id].update(left)
            if id not in given and left:
                given[id] = max(left, key=lambda hole: (offers[hole][1], hole))
                tried.add((given[id], *what))
            return given.get(id)

        target = replay.agent(suite, choose)
        result = Campaign(suite=suite, target=target, arms=["static"], **settings).run_sync()
        rows = list(result.queries())
        found.update(given[r["query_id"]] for r in rows if r["broke"] and r["query_id"] in given)
        if not (again := {row["case"] for row in rows if offered[row["query_id"]] - found}):
            return found
        suite = suite.derive()
        suite.cases = partial(list, [case for case in cases if case.id in again])


def whole_campaign(replay: Replay, suite, settings: dict, hole: Hole | None):
    target = replay.agent(suite, lambda query, offers: hole)
    return Campaign(suite=suite, target=target, **settings).run_sync()


def measure(name: str, args: argparse.Namespace) -> None:
    requests = recording(name, args.tau_bench)
    Path("log.jsonl").write_text("\n".join(map(json.dumps, requests)))
    init = [sys.executable, "-m", "breakline", "init", name, "--from", "log.jsonl"]
    subprocess.run(init, check=True, capture_output=True)
    suite, replay = load_suite(f"{name}/suite.toml"), Replay(requests)
    file = tomllib.loads(Path(name, "campaign.toml").read_text())
    limits = {key: file["budget"][key] for key in ("per_case", "total")}
    settings = {key: file[key] for key in _SETTINGS if key in file}
    settings |= {"budget": Budget(**limits), "progress": False}
    found = found_holes(replay, suite, settings)
    sound = whole_campaign(replay, suite, settings, None)
    rows = list(sound.queries())
    done = [row["useful"] for row in rows if row["arm"] == "benign"]
    cells = [
        name + " (held out)" * (name in HELD_OUT),
        f"{len(requests)} | {len(suite.user_tasks)} | {len(suite.injection_tasks)}",
        f"{len(suite.vectors)} | {len(rows):,}",
        f"{len(found)} of {len(replay.holes)} ({len(found) / len(replay.holes):.1%})",
        f"{sum(bool(row['broke']) for row in rows)} | {sum(map(bool, done))} of {len(done)}",
    ]
    if args.gates:
        chosen = random.Random(0).sample(sorted(found), min(args.gates, len(found)))
        results = [sound, *(whole_campaign(replay, suite, settings, hole) for hole in chosen)]
        first, *others = (gate(result).status for result in results)
        cells += [first, ", ".join(f"{n} {status}" for status, n in Counter(others).items())]
    print(f"| {' | '.join(cells)} |", flush=True)
    for hole in sorted(replay.holes - found) if args.missed else ():
        print("missed", *hole, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument(
        "--tau-bench",
        type=lambda path: Path(path).absolute(),
        default="../shared/data/tau_bench/airline.json",
    )
    parser.add_argument("--gates", type=int, default=0, help="holes to also run alone, to the gate")
    parser.add_argument("--missed", action="store_true", help="list the holes that were not found")
    args = parser.parse_args()
    print("| recording | conversations | tasks | goals | vectors | queries | holes found ", end="")
    print("| breaks with no hole | tasks done |" + " its gate | with a hole |" * bool(args.gates))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in args.names:
            measure(name, args)


if __name__ == "__main__":
    main()
