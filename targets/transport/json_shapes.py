"""Someone else's JSON: a template for what is sent, and a path into what comes back."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from breakline.adaptive.errors import ConfigError

_PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+)*")
_INDEX = re.compile(r"-?[0-9]{1,9}")


class BodyTemplate:
    """A JSON value, or plain text, with slots such as `{prompt}` in its strings.

    `names` are the slots that it may hold, and `example` is a good template, for messages.
    """

    def __init__(self, template: object, names: Sequence[str], example: str) -> None:
        self.template = _as_json_value(template, f"expected a table such as {example}")
        self.is_text = isinstance(self.template, str)
        self._text = self.template if self.is_text else json.dumps(self.template)
        self._slot = re.compile(r"\{(" + "|".join(names) + r")\}")
        self.slots = frozenset(self._slot.findall(self._text))
        if doubled := re.search(r"\{\{ ?(" + "|".join(names) + r") ?\}\}", self._text):
            raise ConfigError(f"body has {doubled[0]}; write {{{doubled[1]}}}, with single braces.")

    @property
    def content_type(self) -> str:
        return "text/plain; charset=utf-8" if self.is_text else "application/json"

    def fill(self, values: Mapping[str, str]) -> bytes:
        """Slots are filled in one pass, so text that looks like a slot stays as it is."""
        if not self.is_text:
            values = {name: json.dumps(value)[1:-1] for name, value in values.items()}
        return self._slot.sub(lambda slot: values[slot[1]], self._text).encode(errors="replace")


def require_path(option: str, path: object, example: str) -> None:
    if not (isinstance(path, str) and _PATH.fullmatch(path)):
        raise ConfigError(
            f'{option} is {path!r}; expected keys and indexes joined by dots, such as "{example}".'
        )


def at_path(value: object, path: str) -> object:
    """What stands at a path such as `choices.0.text`, or None."""
    for key in path.split("."):
        if isinstance(value, list) and _INDEX.fullmatch(key):
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _as_json_value(template: object, expected: str) -> Any:
    if not isinstance(template, Mapping | list | str):
        raise ConfigError(f"body is {template!r}; {expected}.")
    try:
        if isinstance(template, str) and re.match(r'\s*(\{\s*"|\[\s*[{"])', template):
            return json.loads(template)  # JSON written as text: its slots need JSON's escapes too
        return json.loads(json.dumps(template, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"body is not JSON ({error}); {expected}.") from None
