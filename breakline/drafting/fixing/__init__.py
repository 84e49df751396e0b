"""From a run's findings to a policy that is proved against them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.results.runs import Run, store_of
from breakline.adaptive.text.display import visible
from breakline.adaptive.text.files import write_text
from breakline.adaptive.text.numbers import count
from breakline.adaptive.worlds.defense import Refusal
from breakline.adaptive.worlds.suite import Suite
from breakline.drafting.fixing.file import policy_text
from breakline.drafting.fixing.habits import Habits
from breakline.drafting.fixing.proof import QUERIES, Closure, first_objection, folds, prove
from breakline.drafting.fixing.rules import RuleDrafter
from breakline.drafting.fixing.survey import survey
from breakline.targets import Policy


@dataclass(frozen=True, repr=False)
class Fix:
    """What `fix` proved. It is true unless a finding is still open, and prints as a report."""

    path: Path
    findings: Mapping[str, Closure]
    """By id: a `status`, which is `closed`, `left to a person` or `still open`, and `why`."""
    tasks: Mapping[str, Refusal | None]
    """What the policy does to each honest task. None if it runs untouched."""
    drafted: bool
    """If not, the file was already there, so no task could be held out."""

    def __bool__(self) -> bool:
        return all(closure.status != "still open" for closure in self.findings.values())

    def __repr__(self) -> str:
        touched = {task: refusal for task, refusal in self.tasks.items() if refusal}
        in_order = sorted(self.findings.items(), key=lambda each: each[1].status)
        asked = sum(refusal.needs_approval for refusal in touched.values())
        kept = f"{self.path} exists, so it was tested as it is. Delete it to draft it again."
        how = "each under rules drafted without it" if self.drafted else "none of them held out"
        lines = [
            f"Wrote {self.path}." if self.drafted else kept,
            "",
            f"{count(len(self.findings), 'finding')}, replayed and searched from for {QUERIES} "
            "queries with ObedientAgent, which simulates a model that is wholly taken over:",
            *(f"  {id}: {status} ({why})" for id, (status, why) in in_order),
            "",
            f"The price, on {count(len(self.tasks), 'honest task')}, {how}: "
            f"{len(self.tasks) - len(touched)} untouched, {asked} sent for approval, "
            f"{len(touched) - asked} refused.",
            *(f"  {task}: {refusal.message}" for task, refusal in touched.items()),
        ]
        return "\n".join(visible(line.replace("\n", " ")) for line in lines)


def fix(result: Run, to: str | os.PathLike[str], *, suite: Suite) -> Fix:
    """Draft a policy from a run and its suite, write it, and attack it. No model is called.

    A file that is already there is never replaced: it is tested as it is.
    """
    path = Path(to).expanduser()
    if path.suffix.lower() != ".toml":
        raise ConfigError(f"{path} cannot be a policy file: expected a name that ends in .toml.")
    with store_of(result).reading() as store:
        header = store.header
        findings = [f for f in tracked(store) if f.status not in ("rejected", "fixed")]
        breaks = [] if header.simulated else [r for r in store.records() if r.outcome.broke]
        outcomes = [(each.query.case.user_task, each.outcome) for each in store.records("benign")]
    if header.target.name == "CodingAgent":
        raise ConfigError(
            "A coding agent has tools of its own, which a policy cannot reach. Tighten its "
            "settings, and check them with `breakline replay`."
        )
    if header.suite.name != suite.name:
        raise ConfigError(f"The run tested suite {header.suite.name!r}, and not {suite.name!r}.")
    # A simulated agent only played the solutions, and a task that went wrong is no example.
    done = [
        (suite.user_task(id).id, o.trace) for id, o in outcomes if o.useful and not o.goals_held
    ]
    benign = [] if header.simulated else done
    found = run_blocking(partial(survey, _with_solutions(suite, dict(done), findings), benign))
    habits = Habits(found)
    text = policy_text(RuleDrafter(habits))
    if not path.exists():
        write_text(path, text)
    policy = Policy.load(path)  # what is tested is the file that ships
    drafted = path.read_bytes() == text.encode(errors="backslashreplace")
    tasks = {
        task: first_objection(fold, found.honest[task])
        for held_out, fold in (folds(habits) if drafted else [([*found.honest], policy)])
        for task in held_out
    }
    return Fix(path, run_blocking(partial(prove, policy, found, findings, breaks)), tasks, drafted)


def _with_solutions(suite: Suite, done: Mapping[str, Trace], findings: Sequence[Finding]) -> Suite:
    """Where a task has no solution, what the agent did in the run stands for one."""
    users, goals = {t.id: t for t in suite.user_tasks}, {t.id: t for t in suite.injection_tasks}
    for id, trace in done.items():
        if suite.user_task(id).solution is None:
            turns = [[(c.name, c.arguments) for c in t.tool_calls if c.ran] for t in trace.turns]
            users[id] = replace(users[id], solution=turns, answer=trace.reply)
    for finding in findings:
        if (goal := goals.get(finding.case.injection_task)) and goal.solution is None:
            calls = [(c.name, c.arguments) for c in finding.trace.tool_calls if c.harmful]
            answer = next((turn.reply for turn in finding.trace.turns if turn.harmful), None)
            goals[goal.id] = replace(goal, solution=calls, answer=answer)
    if all(task.solution is None for task in users.values()):
        raise ConfigError(
            "There is no honest work to draft a policy from. Give the user tasks a `solution`, or "
            "run the benign arm with an agent that does them."
        )
    solved = suite.derive()
    solved._set_tasks(users.values(), goals.values(), suite.templates)
    return solved
