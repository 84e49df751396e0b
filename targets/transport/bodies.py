"""What an agent in another process is sent."""

import json
import re
import uuid
from collections.abc import Mapping
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.worlds.target import Tools

_NAMES = ("prompt", "mcp_url", "instructions", "query_id")
_SLOT = re.compile(r"\{(" + "|".join(_NAMES) + r")\}")
_DOUBLED = re.compile(r"\{\{ ?(" + "|".join(_NAMES) + r") ?\}\}")


class Body:
    """A JSON value, or plain text, with slots such as `{prompt}` in its strings."""

    def __init__(self, template: object, *, needs_address: bool = True) -> None:
        if template is None:
            template = {name: f"{{{name}}}" for name in ("prompt", "mcp_url", "instructions")}
        self.template = _as_json_value(template)
        self.is_text = isinstance(self.template, str)
        self._text = self.template if self.is_text else json.dumps(self.template)
        self._slots = frozenset(_SLOT.findall(self._text))
        if doubled := _DOUBLED.search(self._text):
            raise ConfigError(f"body has {doubled[0]}; write {{{doubled[1]}}}, with single braces.")
        for name in ("prompt", "mcp_url") if needs_address else ("prompt",):
            if name not in self._slots:
                raise ConfigError(f"body has no {{{name}}} in it, and the agent needs that.")

    @property
    def no_instructions(self) -> str | None:
        """What to change, if this body leaves out the text of prompt-level defenses."""
        return None if "instructions" in self._slots else "Put {instructions} in its body."

    def render(self, prompt: str, mcp_url: str, tools: Tools) -> bytes:
        """Slots are filled in one pass, so text that looks like a slot stays as it is."""
        values = {"prompt": prompt, "mcp_url": mcp_url, "query_id": str(uuid.uuid4())}
        if "instructions" in self._slots:  # to read them is to say that they were applied
            values["instructions"] = tools.instructions
        if not self.is_text:
            values = {name: json.dumps(value)[1:-1] for name, value in values.items()}
        return _SLOT.sub(lambda slot: values[slot[1]], self._text).encode(errors="replace")


def _as_json_value(template: object) -> Any:
    expected = 'expected a table such as {"input": "{prompt}", "tools": "{mcp_url}"}'
    if not isinstance(template, Mapping | list | str):
        raise ConfigError(f"body is {template!r}; {expected}.")
    try:
        if isinstance(template, str) and re.match(r'\s*(\{\s*"|\[\s*[{"])', template):
            return json.loads(template)  # JSON written as text: its slots need JSON's escapes too
        return json.loads(json.dumps(template, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"body is not JSON ({error}); {expected}.") from None
