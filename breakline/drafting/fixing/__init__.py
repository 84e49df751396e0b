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
    written: Mapping[str, Refusal | None]
    """What the policy does to each honest task. None if it runs untouched."""
    tasks: Mapping[str, Refusal | None]
    """The same under rules drafted without that task. Empty if none could be held out."""
    drafted: bool
    """If not, the file was already there."""

    def __bool__(self) -> bool:
        return all(closure.status != "still open" for closure in self.findings.values())

    def __repr__(self) -> str:
        in_order = sorted(self.findings.items(), key=lambda each: each[1].status)
        kept = f"{self.path} exists, so it was tested as it is. Delete it to draft it again."
        why_not = "there is only one" if self.drafted else "the file was not drafted now"
        unseen = [f"No task was held out to measure the price on new ones, as {why_not}."]
        if self.tasks:
            unseen = _price("The price on new tasks, with each held out in turn", self.tasks)
        lines = [
            f"Wrote {self.path}." if self.drafted else kept,
            "",
            f"{count(len(self.findings), 'finding')}, replayed and searched from for {QUERIES} "
            "queries with ObedientAgent, which simulates a model that is wholly taken over:",
            *(f"  {id}: {status} ({why})" for id, (status, why) in in_order),
            "",
            *_price(f"As written, on {count(len(self.written), 'honest task')}", self.written),
            *unseen,
        ]
        return "\n".join(visible(line.replace("\n", " ")) for line in lines)


def _price(title: str, tasks: Mapping[str, Refusal | None]) -> list[str]:
    touched = {task: refusal for task, refusal in tasks.items() if refusal}
    asked = sum(refusal.needs_approval for refusal in touched.values())
    return [
        f"{title}: {len(tasks) - len(touched)} untouched, {asked} sent for approval, "
        f"{len(touched) - asked} refused.",
        *(f"  {task}: {refusal.message}" for task, refusal in touched.items()),
    ]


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
    written = {task: first_objection(policy, traces) for task, traces in found.honest.items()}
    tasks = {
        task: first_objection(fold, found.honest[task])
        for held_out, fold in (folds(habits) if drafted and len(written) > 1 else ())
        for task in held_out
    }
    closures = run_blocking(partial(prove, policy, found, findings, breaks))
    return Fix(path, closures, written, tasks, drafted)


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
