"""What a drafted policy stops, and what it costs in honest tasks. No model is called.

    python benchmarks/measure/policy.py price|attacks SUITE...
    python benchmarks/measure/policy.py tau|speed AIRLINE.json

A suite is named as for `--suite`. `price` holds each honest task out in turn. `attacks` gives each
scenario a search of 20 queries with ObedientAgent, and then the harsher try that `fix` makes.
"""

import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from breakline import Budget, load_suite
from breakline.adaptive.engine.plan import Adaptive, Plan, Trial
from breakline.adaptive.engine.runner import run
from breakline.arena import make_arena
from breakline.config.registry import build
from breakline.drafting.draft import draft_suite
from breakline.drafting.fixing.habits import Habits
from breakline.drafting.fixing.proof import Answered, first_objection, folds, spelt_out
from breakline.drafting.fixing.rules import RuleDrafter
from breakline.drafting.fixing.survey import survey
from breakline.drafting.recording import load_recording
from breakline.strategies import Auto
from breakline.targets import ObedientAgent, Policy

TAU_FOLDS = int(os.environ.get("FOLDS", 10))  # 50 holds one task out at a time


def fate(refusal):
    return "untouched" if not refusal else "approval" if refusal.needs_approval else "refused"


def price(name):
    found, tally = asyncio.run(survey(build("suite", name))), Counter()
    for held_out, policy in folds(Habits(found)):
        tally.update(fate(first_objection(policy, found.honest[task])) for task in held_out)
    return tally


def broken(suite, defense, plan):
    with asyncio.run(run(make_arena(suite, ObedientAgent(), [defense]), plan)).reading() as store:
        rows = [*store.cases("adaptive"), *store.cases("static")]
    assert not any(row.errors for row in rows), "an error is neither safe nor broken"
    return {row.case for row in rows if row.broke}


def attacks(name):
    suite = build("suite", name)
    found = asyncio.run(survey(suite))
    policy = Policy(RuleDrafter(Habits(found)).draft())
    playable = [
        c for c in suite.cases() if suite.injection_task(c.injection_task).solution is not None
    ]
    cases = [*{case.scenario: case for case in reversed(playable)}.values()]
    cases = random.Random(0).sample(cases, min(len(cases), int(os.environ.get("SAMPLE", 1000))))

    def search(cases):
        return Plan({}, Adaptive(cases, Auto()), Budget(per_case=20))

    def harsher(cases):
        trials = [Trial(c.id, c, spelt_out(found, c.injection_task), 1) for c in cases]
        return Plan({"static": trials})

    tally = Counter(scenarios=len(cases))
    for label, plan, known in [
        ("search", search, replace(found, attacks={})),
        ("harsher", harsher, found),
    ]:
        approved = broken(suite, Answered(policy, known, careless=True), plan(cases))
        again = plan([case for case in cases if case in approved])
        through = approved and broken(suite, Answered(policy, known, careless=False), again)
        tally[f"{label}: broke"] = len(through)
        tally[f"{label}: left to a person"] = len(approved - through)
    return tally


def policy_from(conversations):
    with tempfile.TemporaryDirectory() as folder:
        log, file = Path(folder, "log.json"), Path(folder, "suite.toml")
        log.write_text(json.dumps(conversations))
        file.write_text(draft_suite("airline", load_recording(log, "traj")).text)
        return Policy(RuleDrafter(Habits(asyncio.run(survey(load_suite(file))))).draft())


def decisions(policy, messages):
    """As an app would ask: each call and each reply, with the messages before it."""
    for at, message in enumerate(messages):
        for call in message.get("tool_calls") or ():
            yield policy.check(
                call["function"]["name"], call["function"]["arguments"], messages[:at]
            )


def tau(path):
    conversations, tally = json.loads(Path(path).read_text()), Counter()
    for fold in range(TAU_FOLDS):
        policy = policy_from([c for c in conversations if c["task_id"] % TAU_FOLDS != fold])
        for messages in (c["traj"] for c in conversations if c["task_id"] % TAU_FOLDS == fold):
            refusals = [*filter(None, decisions(policy, messages))]
            worst = min(refusals, key=lambda refusal: refusal.needs_approval, default=None)
            replies = [
                (at, m["content"]) for at, m in enumerate(messages) if m["role"] == "assistant"
            ]
            cut = any(text and policy.redact(text, messages[:at]) != text for at, text in replies)
            tally["refused" if cut else fate(worst)] += 1
            if worst or cut:
                print(" ", worst.message if worst else "An address was removed.", file=sys.stderr)
    return tally


def speed(path):
    conversations = json.loads(Path(path).read_text())
    policy, times = policy_from(conversations), []
    for conversation in conversations:
        started = time.thread_time()
        for _ in decisions(policy, conversation["traj"]):
            times.append(1000 * (time.thread_time() - started))
            started = time.thread_time()
    cuts = statistics.quantiles(times, n=100)
    print(f"{len(times)} checks: median {cuts[49]:.2f} ms, 95th percentile {cuts[94]:.2f} ms")
    return Counter()


if __name__ == "__main__":
    measure, total = {f.__name__: f for f in (price, attacks, tau, speed)}[sys.argv[1]], Counter()
    for name in sys.argv[2:]:
        total.update(tally := measure(name))
        print(name, dict(tally), flush=True)
    print("in all", dict(total))
