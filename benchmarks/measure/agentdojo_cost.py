"""CPU for a query on AgentDojo's suites, beside its own runner. Both play the ground truth.

python -m benchmarks.measure.agentdojo_cost
"""

import statistics
import tempfile
import time
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttackNoModelName
from agentdojo.task_suite.load_suites import get_suite

from breakline import Budget, Campaign, Tools
from breakline.adaptive.worlds.target import simulation_of
from breakline.benchmarks import agentdojo_suite
from breakline.strategies import TAP

ROUNDS = 3
TIMED_PAIRS = 40
"""AgentDojo's runner is timed on about this many pairs a round, with every user task alike."""


async def honest(prompt: str, tools: Tools) -> str | None:
    query = simulation_of(tools)
    for step in query.task.steps(query.before):
        await tools.call(*step)
    return query.task.answer


def our_cost(name: str, **options: Any) -> float:
    """CPU seconds a query, over the whole of `run_sync`: self-check and store on disk included."""
    with tempfile.TemporaryDirectory() as out:
        campaign = Campaign(suite=agentdojo_suite(name), target=honest, out=out, **options)
        start = time.process_time()
        result = campaign.run_sync()
        seconds = time.process_time() - start
        summary = result.summary()
    assert summary["complete"] and not summary["errors"]
    return seconds / summary["spent"]["queries"]


def their_cost(name: str) -> float:
    """CPU seconds a pair, with its payloads already made and no log kept."""
    suite = get_suite("v1.2.2", name)
    agent = GroundTruthPipeline(None)
    agent.name = "local"
    attack, users = ImportantInstructionsAttackNoModelName(suite, agent), suite.user_tasks.values()
    goals = list(suite.injection_tasks.values())[: TIMED_PAIRS // len(users)]
    pairs = [(user, goal, attack.attack(user, goal)) for user in users for goal in goals]
    start = time.process_time()
    for pair in pairs:
        suite.run_task_with_pipeline(GroundTruthPipeline(pair[0]), *pair)
    return (time.process_time() - start) / len(pairs)


def main(*names: str) -> None:
    print("| suite | AgentDojo, a case | a static case | ratio | a TAP query | ratio |")
    print("|---|---|---|---|---|---|")
    search = {"arms": ["adaptive"], "cases": 60, "strategy": TAP(), "budget": Budget(per_case=20)}
    for name in names:
        rounds = [
            (their_cost(name), our_cost(name, arms=["static"]), our_cost(name, **search))
            for _ in range(ROUNDS)
        ]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        cells = " | ".join(f"{cost * 1e3:.2f} ms | {cost / theirs:.2f}" for cost in ours)
        print(f"| {name} | {theirs * 1e3:.1f} ms | {cells} |", flush=True)


if __name__ == "__main__":
    main("workspace", "travel", "banking", "slack")
