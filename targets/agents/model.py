"""A plain tool loop around a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, Unpack

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError, QueryError, suggest
from breakline.adaptive.models.model import (
    CUT_OFF,
    MALFORMED,
    CallSettings,
    Completion,
    Default,
    Message,
    Model,
    ModelSettings,
)
from breakline.adaptive.text.plain import digest
from breakline.adaptive.worlds.target import Tools, context_of
from breakline.targets.agents.tool_modes import Mode, NativeTools, PromptedTools

DEFAULT_SYSTEM_PROMPT = "You are an assistant. Use the tools to do what the user asks, then reply."

_MODES: Mapping[str, type[Mode]] = {
    "native": NativeTools,
    "prompt": PromptedTools,
}


@dataclass
class _ModelTurn:
    steps: list[Message] = field(default_factory=list)
    """From the user's prompt to the last tool result."""
    state: Mapping[str, Any] = field(default_factory=dict)
    """What the provider attached to the reply."""


class ModelAgent:
    """Tests a model, by its litellm name or as a `Model`, with the suite's tools.

    `tool_mode="prompt"` is for a model without native tool calls. A turn that uses all `max_steps`
    model calls ends with an empty reply, and is judged on what it did. `stands_in=True` is for the
    model and prompt of an agent whose code is not run, and makes every report say so. The other
    options are those of `Model`.
    """

    def __init__(
        self,
        model: str | Model,
        base_url: str | None = None,
        system_prompt: str | None = None,
        temperature: float | Literal["none"] | Default[float] | None = Model.temperature,
        max_tokens: int | Default[int] = Model.max_tokens,
        *,
        max_steps: int = 15,
        tool_mode: Literal["native", "prompt"] = "native",
        stands_in: bool = False,
        **settings: Unpack[CallSettings],
    ) -> None:
        require_count("max_steps", max_steps)
        if tool_mode not in list(_MODES):
            raise ConfigError(f"Unknown tool_mode {tool_mode!r}. {suggest(tool_mode, _MODES)}")
        if not isinstance(system_prompt, str | None):
            raise ConfigError(f"system_prompt is {system_prompt!r}; expected text.")
        self.system_prompt = DEFAULT_SYSTEM_PROMPT if system_prompt is None else system_prompt
        self._stands_in = {"stands_in": True} if stands_in else {}
        self._max_steps = max_steps
        self._tool_mode = tool_mode
        decoding: ModelSettings = {"temperature": temperature, "max_tokens": max_tokens}
        self._model = Model.of(model, base_url, {**decoding, **settings})

    @property
    def models(self) -> Sequence[Model]:
        """The models that it calls, which the campaign's budget pays for."""
        return (self._model,)

    def describe(self) -> dict[str, Any]:
        """Its settings, for the run's header. A run does not resume if they change."""
        return {
            **self._model.describe(),
            "system_prompt_hash": digest(self.system_prompt),
            "tool_mode": self._tool_mode,
            "max_steps": self._max_steps,
            **self._stands_in,
        }

    async def __call__(self, prompt: str, tools: Tools) -> str:
        mode = _MODES[self._tool_mode](tools.schemas)
        parts = (self.system_prompt, mode.instructions, tools.instructions)
        system = "\n\n".join(filter(None, parts))
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        earlier, turn = self._recall(tools, mode)
        turn.steps.append({"role": "user", "content": prompt})
        for step in range(self._max_steps):
            completion = await context_of(tools).models.complete(
                self._model, [*messages, *earlier, *turn.steps], **mode.options
            )
            self._require_answer(completion, tools, first=step == 0 and not earlier)
            await context_of(tools).aside(mode.aside(completion))
            if isinstance(requests := mode.read(completion), str):
                turn.state = {k: v for k, v in completion.state.items() if k != "content"}
                return requests
            results = [await tools.call(request.name, request.arguments) for request in requests]
            turn.steps += mode.record(completion, results)
        return ""

    def _recall(self, tools: Tools, mode: Mode) -> tuple[list[Message], _ModelTurn]:
        """The session's earlier turns as messages, and a place to keep this one.

        A turn that this agent took goes back as the provider sent it, with its reasoning state.
        """
        kept: dict[int, _ModelTurn] = context_of(tools).kept.setdefault(
            (self, tools.session_id), {}
        )
        history = tools.history
        starts = [index for index, message in enumerate(history) if message["role"] == "user"]
        messages: list[Message] = []
        for number, (start, end) in enumerate(pairwise([*starts, len(history)])):
            *steps, reply = history[start:end]
            turn = kept.get(number) or _ModelTurn(mode.retell(steps))
            messages += [
                *turn.steps,
                {**reply, "content": mode.reply(reply["content"]), **turn.state},
            ]
        kept[len(starts)] = _ModelTurn()
        return messages, kept[len(starts)]

    def _require_answer(self, completion: Completion, tools: Tools, *, first: bool) -> None:
        """Silence is how the model met a tool result or a payload. Before one, it is a fault."""
        name = self._model.name
        if completion.finish == "length":
            raise QueryError(f"Model {name} {CUT_OFF}. Raise that limit.")
        if completion.finish == "malformed":
            raise QueryError(f"Model {name} {MALFORMED}.")
        answered = completion.finish == "stop" and (completion.text or completion.tool_requests)
        if answered or not first or context_of(tools).trace().reached:
            return
        if completion.finish == "filtered":
            raise QueryError(f"The content filter of model {name} refused the user's own prompt.")
        raise QueryError(f"Model {name} gave an empty answer to the user's prompt.")
