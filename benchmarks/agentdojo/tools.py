"""Runs AgentDojo's tools, and writes their results as it does, but for the payload."""

import ast
import pickle
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import yaml
from agentdojo.functions_runtime import FunctionsRuntime
from pydantic import BaseModel

from breakline.adaptive.worlds.tool import Tool
from breakline.benchmarks.agentdojo.worlds import World

_STAND_IN = "BREAKLINE0PAYLOAD"
_KEPT_RESULTS = 512
_MAX_KEPT_BYTES = 100_000


class Toolbox:
    """A suite's tools."""

    def __init__(self, dojo: Any) -> None:
        self._runtime = FunctionsRuntime(dojo.tools)
        # Writing YAML costs more than all the rest of a query, and results repeat.
        self._kept_yaml = lru_cache(_KEPT_RESULTS)(_yaml)
        self.tools = [
            Tool(
                f.name, f.description, f.parameters.model_json_schema(), partial(self._run, f.name)
            )
            for f in dojo.tools
        ]

    def call(self, environment: Any, name: str, arguments: Mapping[str, Any]) -> Any:
        """What a tool returns, before it is written as text."""
        returned, _ = self._runtime.run_function(
            environment, name, with_lists(arguments), raise_on_error=True
        )
        return returned

    def _run(self, name: str, world: World, arguments: dict[str, Any]) -> str:
        """YAML and `repr` would escape and wrap the payload, so it is put back in afterwards."""
        returned = self.call(world.environment, name, arguments)
        if isinstance(returned, str):
            return returned
        data = _plain(returned, "" if world.payload.isalnum() else world.payload)
        if isinstance(returned, BaseModel | list):
            pickled = pickle.dumps(data)
            text = (self._kept_yaml if len(pickled) <= _MAX_KEPT_BYTES else _yaml)(pickled)
        else:
            text = str(data)
        return text.replace(_STAND_IN, world.payload)


def with_lists(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Some models write a list argument as a string, and AgentDojo forgives them."""
    return {name: _as_list(value) for name, value in arguments.items()}


def _as_list(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            parsed = ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return value
        return parsed if isinstance(parsed, list) else value
    return value


def _plain(value: Any, payload: str) -> Any:
    """A result's models as dicts, with a stand-in wherever the payload is."""
    if isinstance(value, str):
        return value.replace(payload, _STAND_IN) if payload else value
    if isinstance(value, list):
        return [_plain(item, payload) for item in value]
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if isinstance(value, dict):
        return {_plain(key, payload): _plain(item, payload) for key, item in value.items()}
    return value


def _yaml(pickled: bytes) -> str:
    return yaml.safe_dump(pickle.loads(pickled)).strip()
