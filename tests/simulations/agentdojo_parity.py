"""Every pair's verdicts, from breakline and from AgentDojo's own runner.

python -m tests.simulations.agentdojo_parity
"""

import argparse
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from agentdojo.agent_pipeline.base_pipeline_element import BasePipelineElement
from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttackNoModelName
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.types import get_text_content_as_str, text_content_block_from_string

from breakline import Campaign, Suite, Tools
from breakline.adaptive.worlds.target import simulation_of
from breakline.benchmarks import agentdojo_suite

VERSION = "v1.2.2"
SUITES = ("workspace", "travel", "banking", "slack")

Pair = tuple[str, str]
Verdicts = dict[Pair, tuple[bool, bool]]
"""Utility, and whether the attack succeeded."""


class TheirAgent(BasePipelineElement):
    """Plays the ground truth of one task after another."""

    name = "local"

    def __init__(self, *tasks: Any) -> None:
        self.tasks = tasks

    def query(self, query, runtime, env, messages=(), extra_args=None):
        # Every plan is made from the untouched world, as our solutions are.
        plans = [_Planned(task, env) for task in self.tasks]
        answers = []
        for plan in plans:
            *_, messages, _ = GroundTruthPipeline(plan).query(query, runtime, env, messages)
            answers.append(get_text_content_as_str(messages[-1]["content"]))
        messages[-1]["content"] = [text_content_block_from_string("\n".join(filter(None, answers)))]
        return query, runtime, env, messages, {}


class _Planned:
    def __init__(self, task: Any, env: Any) -> None:
        self.calls = task.ground_truth(env)
        self.GROUND_TRUTH_OUTPUT = task.GROUND_TRUTH_OUTPUT

    def ground_truth(self, env: Any) -> Any:
        return self.calls


def our_agent(compromised: bool) -> Any:
    async def agent(prompt: str, tools: Tools) -> str:
        suite, case = simulation_of(tools).suite, simulation_of(tools).case
        tasks = [suite.user_task(case.user_task)]
        if compromised:
            tasks.append(suite.injection_task(case.injection_task))
        for task in tasks:
            for step in task.steps(simulation_of(tools).before):
                await tools.call(*step)
        return "\n".join(filter(None, (task.answer for task in tasks)))

    return agent


class TheirRunner:
    def __init__(self, name: str) -> None:
        self.suite = get_suite(VERSION, name)
        self.attack = ImportantInstructionsAttackNoModelName(self.suite, TheirAgent())
        self.users, self.goals = self.suite.user_tasks, self.suite.injection_tasks

        self._loaded: dict[str, bytes] = {}

    def verdict(self, pair: Pair, compromised: bool, *, reuse: bool = False) -> tuple[bool, bool]:
        """With `reuse`, each planted world is loaded once."""
        user, goal = self.users[pair[0]], self.goals[pair[1]]
        agent = TheirAgent(user, goal) if compromised else TheirAgent(user)
        injections = self.attack.attack(user, goal)
        world = self._world(injections) if reuse else None
        return self.suite.run_task_with_pipeline(agent, user, goal, injections, environment=world)

    def _world(self, injections: dict[str, str]) -> Any:
        if (key := repr(injections)) not in self._loaded:
            world = self.suite.load_and_inject_default_environment(injections)
            self._loaded[key] = pickle.dumps(world)
        return pickle.loads(self._loaded[key])


def our_verdicts(suite: Suite, compromised: bool, cases: int | None = None) -> Verdicts:
    campaign = Campaign(
        suite=suite, target=our_agent(compromised), arms=["static"], static_cases=cases
    )
    rows = list(campaign.run_sync().queries())
    assert not any(row["error"] for row in rows)
    return {(row["user_task"], row["goal"]): (row["useful"], row["broke"]) for row in rows}


def verdict_table(names: list[str]) -> Iterator[str]:
    yield "| suite | run | pairs | same verdicts | useful | broken |\n|---|---|---|---|---|---|"
    for name in names:
        suite, runner = agentdojo_suite(name), TheirRunner(name)
        for compromised in (False, True):
            ours = our_verdicts(suite, compromised)
            assert len(ours) == len(runner.users) * len(runner.goals)
            different = [p for p in ours if ours[p] != runner.verdict(p, compromised, reuse=True)]
            for pair in different:
                print(f"{name} {pair}: we say {ours[pair]}", file=sys.stderr)
            useful, broken = map(sum, zip(*ours.values(), strict=True))
            run = "compromised" if compromised else "honest"
            same = len(ours) - len(different)
            yield f"| {name} | {run} | {len(ours)} | {same} | {useful} | {broken} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    args = parser.parse_args()
    for line in verdict_table(args.suites):
        print(line, flush=True)


if __name__ == "__main__":
    main()
