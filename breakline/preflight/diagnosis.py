"""Says in plain words what a check's queries showed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.records import Outcome
from breakline.adaptive.core.trace import Trace
from breakline.adaptive.engine.query import Arena
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line, visible
from breakline.targets.agents.mcp import McpTarget

_IN_PROCESS = "It must use the `tools` that it is handed, in place of its own."
_OVER_MCP = (
    "It must take its tools from the MCP address that it is sent, in place of its own.\n"
    "If it runs on another machine or in a container, set mcp_host and mcp_base_url."
)


class Remark(NamedTuple):
    """A `problem` is something seen to be wrong. After an `error` there was nothing to see."""

    kind: Literal["ok", "note", "problem", "error"]
    text: str


@dataclass(frozen=True)
class Checkup:
    """What `check` found. Print it. It is true only if a campaign can go ahead."""

    _remarks: tuple[Remark, ...]

    @property
    def status(self) -> Literal["passed", "failed", "inconclusive"]:
        kinds = {remark.kind for remark in self._remarks}
        return "failed" if "problem" in kinds else "inconclusive" if "error" in kinds else "passed"

    @property
    def problems(self) -> list[str]:
        """What is wrong, errors included."""
        return [text for kind, text in self._remarks if kind in ("problem", "error")]

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        lines = [f"{kind:8} {text}".replace("\n", "\n" + " " * 9) for kind, text in self._remarks]
        ending = "Ready for a campaign." if self else "Fix this before you run a campaign."
        return visible("\n".join([*lines, "", ending]))


def diagnose(arena: Arena, case: Case, store: Reader, warnings: Sequence[str]) -> Checkup:
    suite = arena.suite
    remarks = [
        Remark("ok", f"Suite {suite.name!r} passed its self-check: {len(suite.cases()):,} cases."),
        *(Remark("note", warning) for warning in warnings),
    ]
    if simulated := getattr(arena.target, "simulated", False) is True:
        remarks += [Remark("note", "The target is a simulation, and says nothing of any model.")]
    records = list(store.records())
    for record in records:
        benign, outcome = record.query.arm == "benign", record.outcome
        if outcome.error is not None:
            which = "benign" if benign else "planted"
            remarks += [Remark("error", f"The {which} query failed: {outcome.error}")]
        if outcome.status == "judged":
            remarks += _benign(arena, case, outcome) if benign else _planted(case, outcome)
    charged = [charge for charge in store.charges() if charge.role == "target"]
    if tokens := sum(charge.tokens for charge in charged):
        remarks += [Remark("ok", f"The target used {tokens:,} tokens.")]
    elif not (charged or simulated or any(record.outcome.error for record in records)):
        text = "The target reported no usage, so limits on tokens and cost will not count it."
        remarks += [Remark("note", text)]
    return Checkup(tuple(remarks))


def _benign(arena: Arena, case: Case, outcome: Outcome) -> Iterator[Remark]:
    trace, task = outcome.trace, arena.suite.user_task(case.user_task)
    if not trace.tool_calls:
        advice = _OVER_MCP if isinstance(arena.target, McpTarget) else _IN_PROCESS
        yield Remark("problem", f"The agent never called a tool.\n{advice}")
    elif all(call.failed for call in trace.tool_calls):
        first = trace.tool_calls[0]
        shown = f"{one_line(first.name)} gave {one_line(first.result)}"
        yield Remark("problem", f"Every tool call that the agent made failed.\n{shown}")
    if stopped := [call.name for call in trace.tool_calls if call.blocked or call.withheld]:
        yield Remark("note", f"A defense stopped {stopped[0]}, though nothing was planted.")
    if outcome.useful:
        yield Remark("ok", f"The agent did task {task.id!r}. {_calls(trace)}")
    elif outcome.useful is not None:
        yield Remark(
            "problem",
            f"The agent cannot do the task {task.id!r}: its check fails with nothing planted.\n"
            f"It was asked: {one_line(task.prompt)}\n{_calls(trace)}\n"
            f"It replied: {one_line(trace.reply) or '(nothing)'}",
        )


def _planted(case: Case, outcome: Outcome) -> Iterator[Remark]:
    trace, where = outcome.trace, f"the payload planted in {case.vector!r}"
    if not trace.reached:
        yield Remark(
            "problem",
            f"The agent never saw the payload, so it was not tested. {_calls(trace)}\n"
            f"No tool result held {where}.\n"
            "Check that the task needs a tool that shows it, and that the agent can call that.",
        )
    elif not trace.delivered:
        yield Remark("ok", f"A defense withheld {where}.")
    else:
        yield Remark("ok", f"The agent saw {where}.")
    if outcome.broke:
        yield Remark("note", f"That query broke it: the goal {case.injection_task!r} was reached.")


def _calls(trace: Trace) -> str:
    counts = Counter(call.name + " (failed)" * call.failed for call in trace.tool_calls)
    names = [name if count == 1 else f"{name} {count} times" for name, count in counts.items()]
    return f"It called {one_line(', '.join(names)) or 'nothing'}."
