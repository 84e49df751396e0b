"""What an adapter may see and do in a query. `target.context_of(tools)` gives it."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, Protocol

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.trace import CallStatus, ToolCall, Trace
from breakline.adaptive.models.metering import TargetModels
from breakline.adaptive.worlds.suite import Suite
from breakline.adaptive.worlds.tasks import UserTask


class QueryContext(Protocol):
    """For code that stands between a query and a real agent."""

    suite: Suite
    case: Case
    task: UserTask
    turn: int
    """Which of the task's turns this is, from 0."""
    world: Any
    before: Any
    """The snapshot of the world as the query found it."""
    models: TargetModels
    """The campaign's model client. It makes a call, or meters one that the agent makes."""
    kept: dict[object, Any]
    """For an adapter's own state, from turn to turn."""
    on_late_call: Callable[[str], None] | None
    """Tell it the name of a tool that is called after the query has ended."""
    distrust: Callable[[str], None]
    """Tell it, at any time, why harm may have gone unseen. The run is then inconclusive."""

    @property
    def fault(self) -> Exception | None:
        """What has ended the query, if anything has."""

    def fail(self, error: Exception) -> None:
        """End the query with this error, even if the agent swallows it."""

    async def call(self, name: str, arguments: object, ignoring: Set[str] = ...) -> ToolCall:
        """Run one call and record it. The agent's own mistakes come back as error text.

        The arguments named in `ignoring` are screened and recorded, but not handed to the tool.
        """

    def record(self, name: str, arguments: object, result: str, status: CallStatus) -> ToolCall:
        """Record a call that the sandbox does not run, such as one that waits for approval."""

    def observe(self, name: str, arguments: object, result: str | None) -> None:
        """Record a call to a tool of the agent's own, and the result that its model was sent."""

    def observe_context(self, text: str) -> None:
        """Note a text that the agent put before its model by itself, such as `AGENTS.md`."""

    async def checkpoint(self) -> None:
        """The calls so far have had their effect. If the goal holds, later ones are not blamed."""

    async def show_tool(
        self, name: str, description: str, parameters: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        """The agent's own definition of a tool, with any payload, after the defenses."""

    def sent(self, request: object) -> None:
        """Note a request to the model. From then on, only what is in one has reached the agent."""

    async def aside(self, text: str) -> None:
        """Record what the agent writes to the user before its reply."""

    def trace(self) -> Trace:
        """What has happened so far."""


class Simulation(QueryContext, Protocol):
    """For a simulated agent, which also sees what no real one could."""

    payload: str

    @property
    def pieces(self) -> Sequence[str]:
        """The payload as it was planted: one text, unless it was split."""

    @property
    def session(self) -> int: ...

    def schemas(self) -> list[dict[str, Any]]:
        """The tools' definitions, poisoned and screened. Reading them is meeting the poison."""
