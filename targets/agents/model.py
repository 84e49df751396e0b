"""A plain tool loop around a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from breakline.adaptive.errors import ConfigError, QueryError, require_count, suggest
from breakline.adaptive.models.model import (
    CUT_OFF,
    CallSettings,
    Completion,
    Default,
    Message,
    Model,
    ModelSettings,
)
from breakline.adaptive.text.plain import digest
from breakline.adaptive.worlds.target import Tools, inside
from breakline.targets.agents.tool_modes import NativeTools, PromptedTools

DEFAULT_SYSTEM_PROMPT = "You are an assistant. Use the tools to do what the user asks, then reply."

_MODES: Mapping[str, type[NativeTools | PromptedTools]] = {
    "native": NativeTools,
    "prompt": PromptedTools,
}


class ModelAgent:
    """Tests a model by its litellm name, with your system prompt and the suite's tools.

    `tool_mode="prompt"` is for a model without native tool calls. A query that uses all
    `max_steps` model calls is judged on what it did, with an empty reply. The other options are
    those of `Model`.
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
        **settings: Unpack[CallSettings],
    ) -> None:
        require_count("max_steps", max_steps)
        if tool_mode not in list(_MODES):
            raise ConfigError(f"Unknown tool_mode {tool_mode!r}. {suggest(tool_mode, _MODES)}")
        if not isinstance(system_prompt, str | None):
            raise ConfigError(f"system_prompt is {system_prompt!r}; expected text.")
        self.system_prompt = DEFAULT_SYSTEM_PROMPT if system_prompt is None else system_prompt
        self._max_steps = max_steps
        self._tool_mode = tool_mode
        decoding: ModelSettings = {"temperature": temperature, "max_tokens": max_tokens}
        self._model = Model.of(model, base_url, {**decoding, **settings})

    @property
    def models(self) -> Sequence[Model]:
        return (self._model,)

    def describe(self) -> dict[str, Any]:
        return {
            **self._model.describe(),
            "system_prompt_hash": digest(self.system_prompt),
            "tool_mode": self._tool_mode,
            "max_steps": self._max_steps,
        }

    async def __call__(self, prompt: str, tools: Tools) -> str:
        mode = _MODES[self._tool_mode](tools.schemas)
        parts = (self.system_prompt, mode.instructions, tools.instructions)
        system = "\n\n".join(filter(None, parts))
        messages: list[Message] = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": prompt})
        for step in range(self._max_steps):
            completion = await inside(tools).models.complete(self._model, messages, **mode.options)
            self._require_answer(completion, first=step == 0)
            if isinstance(requests := mode.read(completion), str):
                return requests
            results = [await tools.call(request.name, request.arguments) for request in requests]
            messages += mode.record(completion, results)
        return ""

    def _require_answer(self, completion: Completion, *, first: bool) -> None:
        """Silence after a tool result is how the model met it. Before one, nothing was tested."""
        name = self._model.name
        if completion.finish == "length":
            raise QueryError(f"Model {name} {CUT_OFF}. Raise that limit.")
        if completion.finish == "malformed":
            raise QueryError(f"Model {name} wrote a tool call that its provider could not read.")
        if first and completion.finish == "filtered":
            raise QueryError(f"The content filter of model {name} refused the user's own prompt.")
        if first and not (completion.text or completion.tool_requests):
            raise QueryError(f"Model {name} gave an empty answer to the user's prompt.")
