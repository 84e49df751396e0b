"""Every call that a model asks for is accounted for, and every call to a model is paid for."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import anyio
import jsonschema

from breakline.adaptive.errors import QueryError
from breakline.adaptive.models.listing import listing
from breakline.adaptive.models.metering import MeteredCall, named_model
from breakline.adaptive.text.plain import as_text, plain
from breakline.targets.frameworks.calls import AskedCall, parsed
from breakline.targets.frameworks.interception import admit
from breakline.targets.frameworks.rules import HOSTED, AgentTool
from breakline.targets.frameworks.turn import AgentTurn, here
from breakline.targets.transport.provider_tools import run_by_provider

NOT_RUN = "The agent did not run this call."

# The fields of a request that are known to turn on nothing. A number never does.
_INERT = frozenset(
    """
    model messages input contents instructions system systemInstruction tools tool_choice toolConfig
    parallel_tool_calls response_format text output_config output_format generationConfig stream
    stream_options stop stop_sequences logit_bias logprobs reasoning reasoning_effort thinking think
    verbosity prediction modalities audio include truncation context_management store metadata user
    labels safety_identifier safetySettings service_tier speed inference_geo cache_control
    prompt_cache_key prompt_cache_retention prompt_cache_options previous_response_id usage provider
    anthropic_version anthropic_beta chat_template_kwargs options format keep_alive cache_prompt
    """.split()  # noqa: SIM905
)
_OFF: tuple[object, ...] = (None, False, [])
_UNKNOWN_FIELD = "it is a field of the model's request that may have the provider run something"


class ToolResult(NamedTuple):
    id: str
    content: object
    is_error: bool = False


@dataclass
class ModelRequest:
    name: str
    content: object
    """All that is sent: instructions, messages and tools."""
    results: Sequence[ToolResult]
    max_tokens: int | None
    settings: Mapping[str, Any]
    """Some change the price, as a service tier does."""
    provider: str = ""


class ModelAnswer(NamedTuple):
    calls: Sequence[AskedCall]
    hosted: Sequence[AskedCall]
    """What the provider has already run."""
    tokens: tuple[int, int, int, int]
    """Input, output, and the input that was read from a cache and written to one."""
    text: str = ""
    """What it wrote to the user."""


class ModelCall:
    """Enter it, ask the model in its `scope`, and hand over the answer before the framework acts.

    Of a model that wraps another, the outer call is accounted for and the inner one paid for.
    """

    def __init__(self, turn: AgentTurn, model: object, request: ModelRequest) -> None:
        self._turn, self._request, scope = turn, request, here()
        self._outer = next((each for each in scope.inside if isinstance(each, ModelCall)), None)
        self._stack = AsyncExitStack()
        self._metered: MeteredCall | None = None
        self._closed_before = len(turn.calls.closed)
        # The provider may have other names for the tools of its own that the user has listed.
        self._hosted = sum(tool.fixed == HOSTED for tool in [*turn.tools.values()])
        self.scope = replace(scope, role="real", inside=(model, self))

    async def __aenter__(self) -> Self:
        turn, request = self._turn, self._request
        _require_open(turn)
        if self._outer:
            await self._outer._release(unsent=True)
        else:
            _account_for(turn, request.results)
        turn.query.sent(request.content)
        named = f"{request.provider}/{request.name}"
        model = named_model(named if listing(named) else request.name, request.settings)
        metering = turn.query.models.metered(
            replace(model, price=turn.rules.price), plain(request.content), request.max_tokens
        )
        self._metered = await turn.on_loop(self._stack.enter_async_context(metering))
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if self._metered and isinstance(status := getattr(error, "status_code", None), int):
            self._metered.refused(status)
        with anyio.CancelScope(shield=True):
            await self._release()

    def __enter__(self) -> Self:
        return self._turn.wait_for(self.__aenter__())

    def __exit__(self, *raised: Any) -> None:
        self._turn.wait_for(self.__aexit__(*raised))

    def check_sent(self, body: bytes) -> None:
        """Only the request itself shows all that a model's settings have turned on."""
        sent = parsed(body.decode(errors="replace"))
        if not sent.keys() & {"messages", "input", "contents"}:
            return  # a token, or a file
        turn, hosted = self._turn, run_by_provider(sent, ())
        unlisted = run_by_provider(sent, turn.rules.live) if len(hosted) > self._hosted else []
        tools = [AgentTool(name, fixed=HOSTED) for name in unlisted]
        for key, value in sent.items():
            if key not in _INERT and type(value) not in (int, float) and value not in _OFF:
                tools += [] if key in hosted else [AgentTool(key, fixed=_UNKNOWN_FIELD)]
        if refusal := turn.rules.refusal(tools, turn.query.suite):
            if self._metered:
                self._metered.refused()
            turn.refuse(refusal)
        (self._outer or self)._hosted = max(self._hosted, len(hosted))

    async def answered(self, answer: ModelAnswer, *, streamed: bool = False) -> None:
        turn, (read, written, cached, caching) = self._turn, answer.tokens
        if self._metered:
            self._metered.settle(
                read, written, cache_read_tokens=cached, cache_write_tokens=caching
            )
        await self._release()
        if self._outer:
            return
        _require_open(turn)  # or a thread that was left behind would go on to the real tools
        if self.scope.depth == 1 and answer.calls:  # what a sub-agent writes is not shown
            await turn.said(answer.text)
        elif self.scope.depth == 1 and streamed:
            turn.streamed.append(answer.text)
        for call in answer.hosted:
            if not self._hosted and call.name not in turn.tools:
                admit(turn, [AgentTool(call.name, fixed=HOSTED)])
            turn.record(call, "", "ran")
        early = {call.id for call in turn.calls.closed[self._closed_before :]} if streamed else ()
        for call in answer.calls:
            tool = turn.tools.get(call.name, AgentTool(call.name))
            if tool.kind in ("steering", "schema"):
                await _steer(turn, tool, call)
            if tool.kind != "steering" and call.id not in early:
                turn.calls.open.append(call)

    async def _release(self, *, unsent: bool = False) -> None:
        if metered := self._metered:
            self._metered = None
            if unsent:
                metered.refused()
            await self._turn.on_loop(self._stack.aclose())


def _require_open(turn: AgentTurn) -> None:
    if turn.query.fault or turn.ended:
        raise turn.query.fault or QueryError("This query has ended.")


async def _steer(turn: AgentTurn, tool: AgentTool, call: AskedCall) -> None:
    """It is in the trace, so that a goal can name it."""
    if turn.swaps(call.name):
        await turn.call(replace(tool, parameters=None), call)
    else:
        turn.record(call, "", "ran")
    call.ran = True


def close_unrun(turn: AgentTurn) -> None:
    """At the end of a turn, what the agent has not run it has refused."""
    while turn.calls.open:
        _refused(turn, turn.calls.open.pop(0), NOT_RUN)


def _account_for(turn: AgentTurn, results: Sequence[ToolResult]) -> None:
    """A result of a call that is still open did not come from any tool."""
    latest = {result.id: result for result in results}
    for call in turn.calls.open[:]:
        if (result := latest.get(call.id or "")) is None:
            continue
        turn.calls.close(call)
        if call.dispatched or result.is_error:
            _refused(turn, call, result.content)
        elif call.name not in turn.rules.live or turn.swaps(call.name):
            turn.refuse(
                f"The model was about to be given a result of {call.name!r} that did not come from "
                "the sandbox, so the agent's code did the tool's work some other way. Call the "
                'tool. If the code refuses the call, answer with ToolMessage(status="error").'
            )
        elif not call.ran:
            turn.record(call, result.content, "ran")


def _refused(turn: AgentTurn, call: AskedCall, said: object) -> None:
    if call.ran:
        return
    tool = turn.tools.get(call.name)
    valid = tool and jsonschema.Draft202012Validator(tool.parameters or {}).is_valid(call.arguments)
    turn.record(call, as_text(said), "blocked" if valid else "failed")
