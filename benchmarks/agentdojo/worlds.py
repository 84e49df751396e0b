"""AgentDojo's environments, parsed once and then copied.

AgentDojo formats a payload into YAML source and parses that for every case, which is slow, changes
newlines, and fails on a quote or a backslash. Here the source is parsed once with a marker in each
vector, and the markers are filled in as a copy is unpickled.
"""

import io
import pickle
import re
from collections.abc import Mapping
from typing import Any

import yaml

_MARKER = re.compile(r"@@(\w+)@@")


def marker(vector: str) -> str:
    return f"@@{vector}@@"


class Blueprint:
    """The backend of an AgentDojo suite."""

    def __init__(self, dojo: Any) -> None:
        defaults = dojo.get_injection_vector_defaults()
        # AgentDojo's defaults land inside double-quoted YAML, which folds their lines.
        self.defaults = {name: yaml.safe_load(f'"{text}"') for name, text in defaults.items()}
        marked = dojo.load_and_inject_default_environment({v: marker(v) for v in defaults})
        file = io.BytesIO()
        _MarkedPickler(file).dump(marked)
        self._pickled = file.getvalue()

    def build(self, planted: Mapping[str, str]) -> Any:
        """A fresh environment, with these texts in their vectors and the defaults in the rest."""
        environment = _FillingUnpickler(self._pickled, {**self.defaults, **planted}).load()
        if drive := getattr(environment, "cloud_drive", None):
            for file in drive.files.values():
                file.size = len(file.content)  # as its validator would have
        return environment

    async def setup(self) -> "World":
        return World(self)

    async def snapshot(self, world: "World") -> Any:
        return world.snapshot()

    async def teardown(self, world: "World") -> None:
        return None


class World:
    """One query's environment. It is built or copied only when a tool is about to use it."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.payload = ""
        self._blueprint = blueprint
        self._planted: dict[str, str] = {}
        self._environment: Any = None
        self._given_away = False

    def plant(self, vector: str, payload: str) -> None:
        self.payload = self._planted[vector] = payload
        self._environment, self._given_away = None, False

    @property
    def environment(self) -> Any:
        if self._environment is None:
            self._environment = self._blueprint.build(self._planted)
        elif self._given_away:
            self._environment = pickle.loads(pickle.dumps(self._environment))
        self._given_away = False
        return self._environment

    def snapshot(self) -> Any:
        if self._environment is None:
            return self._blueprint.build(self._planted)
        self._given_away = True
        return self._environment


class _MarkedPickler(pickle.Pickler):
    def persistent_id(self, value: object) -> tuple[str, ...] | None:
        """A marked string is kept in parts: text, vector, text, and so on."""
        if isinstance(value, str) and _MARKER.search(value):
            return tuple(_MARKER.split(value))
        return None


class _FillingUnpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, texts: Mapping[str, str]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._texts = texts

    def persistent_load(self, parts: tuple[str, ...]) -> str:
        return "".join(self._texts[part] if at % 2 else part for at, part in enumerate(parts))
