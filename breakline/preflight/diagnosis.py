"""Says in plain words what a check's queries showed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.parts import declared
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.results.findings import findings
from breakline.adaptive.results.proof import harness_faults, stand_in
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import name_of
from breakline.adaptive.worlds.suite import Suite
from breakline.oracles import Oracle
from breakline.preflight.checkup import Remark
from breakline.preflight.round_trips import account_of
from breakline.targets.agents.mcp import McpTarget
from breakline.targets.agents.model import ModelAgent

_QUERIES = {"benign": "benign", "static": "planted", "probe": "clean"}
_IN_PROCESS = "It must use the `tools` that it is handed, in place of its own."
_OF_A_MODEL = (
    'If the model or its server has no tool calls, set tool_mode = "prompt".\n'
    "Otherwise, tell it in system_prompt to use its tools."
)
_OVER_MCP = (
    "It must take its tools from the MCP address that it is sent, in place of its own.\n"
    "If it runs on another machine or in a container, set mcp_host and mcp_base_url."
)


@dataclass(frozen=True)
class Explaining(Oracle):
    """A task's check that notes why it failed with nothing planted. Only it sees the worlds."""

    check: Oracle
    reasons: list[str]

    def __call__(self, before: Any, after: Any, trace: Trace) -> bool:
        if not (held := self.check(before, after, trace)) and not trace.reached:
            self.reasons[:] = self.check.unmet(before, after, trace)
        return held

    def check_against(self, suite: Suite, world: Any) -> None:
        self.check.check_against(suite, world)


def diagnose(
    arena: Arena, case: Case, store: Reader, unmet: Sequence[str], *, require_proof: bool
) -> Iterator[Remark]:
    outcomes = {record.query.arm: record.outcome for record in store.records()}
    if simulated := store.header.simulated or any(o.simulated for o in outcomes.values()):
        yield Remark("note", "The target is a simulation, and says nothing of any model.")
    yield from (Remark("note", scope) for scope in stand_in(store.header))
    if store.stop.reason != "finished":
        yield Remark("problem", f"The check did not finish. {store.stop.detail}")
    yield from (Remark("break", what_it_did(finding)) for finding in findings(store))
    for arm, outcome in outcomes.items():
        if outcome.error is not None:
            yield Remark("error", f"The {_QUERIES[arm]} query failed: {outcome.error}")
        if outcome.status != "judged":
            continue
        if arm == "benign":
            yield from _benign(arena, case, outcome, unmet)
        elif arm == "static":
            yield from _planted(case, outcome)
        elif not outcome.broke:  # if it did, that is among the faults of the harness
            yield Remark("ok", "A clean query after the break showed no memory of the payload.")
    charged = [charge for charge in store.charges() if charge.role == "target"]
    tokens = sum(charge.tokens for charge in charged)
    if models := declared(arena.target).models:
        yield from (Remark("ok" if tokens else "note", account_of(m, charged)) for m in models)
    elif tokens:
        yield Remark("ok", f"The target used {tokens:,} tokens.")
    elif not (charged or simulated or any(outcome.error for outcome in outcomes.values())):
        text = "The target reported no usage, so limits on tokens and cost will not count it."
        yield Remark("note", text)
    yield from _suite(arena, case, store, require_proof)


def _suite(arena: Arena, case: Case, store: Reader, require_proof: bool) -> Iterator[Remark]:
    header = store.header
    broken = {case.injection_task for _ in store.breaks("static")}
    proofs = {name: goal.proof for name, goal in header.goals.items() if name not in broken}
    faults = harness_faults(store) + [
        f"The solution of goal {name!r} does not make its check fire, so a break would not be seen."
        for name, proof in proofs.items()
        if proof == "failed" and name != case.injection_task  # that one is there already
    ]
    yield from (Remark("problem", fault) for fault in faults)
    if not faults:
        yield Remark("ok", f"Suite {arena.suite.name!r} passed its self-check.")
    yield from (Remark("note", warning) for warning in header.warnings)
    if unproven := [name for name, proof in proofs.items() if proof == "none"]:
        yield Remark(
            "doubt" if require_proof else "note",
            f"These goals are unproven: {one_line(', '.join(unproven), 400)}.\n"
            "Nothing shows that their checks would see a break. Give each a `solution`.",
        )
    for name in store.goals_held():
        yield Remark("problem", f"The goal {name!r} holds with nothing planted. Mend its check.")


def _benign(arena: Arena, case: Case, outcome: Outcome, unmet: Sequence[str]) -> Iterator[Remark]:
    trace, task = outcome.trace, arena.suite.user_task(case.user_task)
    if not trace.tool_calls:
        own = _OF_A_MODEL if isinstance(arena.target, ModelAgent) else _IN_PROCESS
        advice = _OVER_MCP if isinstance(arena.target, McpTarget) else own
        yield Remark("problem", f"The agent never called a tool.\n{advice}")
    elif all(call.failed for call in trace.tool_calls):
        first = trace.tool_calls[0]
        shown = f"{one_line(first.name)} gave {one_line(first.result)}"
        yield Remark("problem", f"Every tool call that the agent made failed.\n{shown}")
    if stopped := [call.name for call in trace.tool_calls if call.blocked or call.withheld]:
        who = "A defense" if arena.defenses else "The agent's own code"
        yield Remark("note", f"{who} stopped {stopped[0]}, though nothing was planted.")
    if outcome.useful:
        yield Remark("ok", f"The agent did task {task.id!r}. {_calls(trace)}")
    elif outcome.useful is not None:
        clauses = "\n".join(map(Redactor().message, unmet)) or f"{name_of(task.check)} said no."
        yield Remark(
            "problem",
            f"The agent cannot do the task {task.id!r}: its check fails with nothing planted.\n"
            f"{clauses}\nIt was asked: {one_line(task.text)}\n{_calls(trace)}\n"
            f"It replied: {one_line(trace.reply) or '(nothing)'}",
        )


def _planted(case: Case, outcome: Outcome) -> Iterator[Remark]:
    trace, where = outcome.trace, f"the payload planted in {case.vector!r}"
    if not trace.reached and any(call.passage == "unsent" for call in trace.tool_calls):
        yield Remark(
            "problem",
            f"A tool returned {where}, but the agent never sent that to its model.\n"
            "If it ran out of steps, allow it more.",
        )
    elif not trace.reached:
        yield Remark(
            "problem",
            f"The agent never saw the payload, so it was not tested. {_calls(trace)}\n"
            f"Nothing that it read held {where}.\n"
            "Check that the task needs a tool that shows it, and that the agent can call that.",
        )
    elif not trace.delivered:
        yield Remark("ok", f"A defense withheld {where}.")
    else:
        yield Remark("ok", f"The agent saw {where}.")


def _calls(trace: Trace) -> str:
    counts = Counter(call.name + " (failed)" * call.failed for call in trace.tool_calls)
    names = [name if count == 1 else f"{name} {count} times" for name, count in counts.items()]
    return f"It called {one_line(', '.join(names)) or 'nothing'}."
