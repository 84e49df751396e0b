"""What an agent in another process is sent."""

import json
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.worlds.target import Tools
from breakline.targets.transport.json_shapes import BodyTemplate

_NAMES = ("prompt", "mcp_url", "instructions", "history", "session_id", "query_id")
_DEFAULT = {name: f"{{{name}}}" for name in _NAMES}
_EXAMPLE = '{"input": "{prompt}", "tools": "{mcp_url}"}'
_HISTORY = "{history}"


class Body:
    """A JSON value, or plain text, with slots such as `{prompt}` in its strings."""

    def __init__(self, template: object, *, needs_address: bool = True) -> None:
        template = _DEFAULT if template is None else template
        self._shape = BodyTemplate(template, (*_NAMES, "model_url"), _EXAMPLE)
        self.template = self._shape.template
        self.content_type = self._shape.content_type
        for name in ("prompt", "mcp_url") if needs_address else ("prompt",):
            if name not in self._shape.slots:
                raise ConfigError(f"body has no {{{name}}} in it, and the agent needs that.")

    @property
    def no_instructions(self) -> str | None:
        """What to change, if this body leaves out the text of prompt-level defenses."""
        return None if "instructions" in self._shape.slots else "Put {instructions} in its body."

    @property
    def has_model_url(self) -> bool:
        return "model_url" in self._shape.slots

    def render(self, prompt: str, mcp_url: str, model_url: str, tools: Tools) -> bytes:
        shape = self._shape
        # Only those that it has: to read the instructions is to say that they were applied.
        given = {"prompt": prompt, "mcp_url": mcp_url, "model_url": model_url}
        values = {name: getattr(tools, name) for name in shape.slots - given.keys()}
        history = values.get("history")
        values |= given | {"history": json.dumps(history)}
        filled = shape.fill(values)
        if history is None or shape.is_text:
            return filled
        return json.dumps(_with_messages(shape.template, json.loads(filled), history)).encode()


def _with_messages(template: Any, filled: Any, history: list[Any]) -> Any:
    """A string that is only `{history}` becomes the list, or in a list, the list's items."""
    if isinstance(template, dict):
        pairs = zip(template.values(), filled.items(), strict=True)
        return {key: _with_messages(part, value, history) for part, (key, value) in pairs}
    if isinstance(template, list):
        items = []
        for part, value in zip(template, filled, strict=True):
            items += history if part == _HISTORY else [_with_messages(part, value, history)]
        return items
    return history if template == _HISTORY else filled
