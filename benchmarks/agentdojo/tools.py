"""Runs AgentDojo's tools, and writes their results as it does, but for the payload."""

import ast
import pickle
import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import yaml
from agentdojo.functions_runtime import FunctionsRuntime
from pydantic import BaseModel

from breakline.adaptive.worlds.tool import Tool, ToolError, for_the_agent
from breakline.benchmarks.agentdojo.worlds import World

_STAND_IN = "BREAKLINE0PAYLOAD"
_KEY = re.compile(r"""(?:^|[{,])[ '"?-]*+(\w++)['"\s]*+:""", re.MULTILINE)
_KEPT_ITEMS = 1_024
_MAX_KEPT_BYTES = 20_000


class Toolbox:
    """A suite's tools."""

    def __init__(self, dojo: Any) -> None:
        self._runtime = FunctionsRuntime(dojo.tools)
        # Writing YAML costs more than all the rest of a query, and results repeat.
        self._kept_yaml = lru_cache(_KEPT_ITEMS)(_yaml)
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
        try:
            returned = self.call(world.environment, name, arguments)
        except ValueError as error:  # how its tools refuse
            raise ToolError(for_the_agent(error)) from error
        if isinstance(returned, str):
            return returned
        payload = "" if world.payload.isalnum() else world.payload
        text = self._written(returned, payload)
        if ":" in payload and not set(_KEY.findall(payload)).isdisjoint(_KEY.findall(text)):
            return self._written(returned, "")  # as AgentDojo does, where it cannot forge a field
        return text.replace(_STAND_IN, payload)

    def _written(self, returned: object, payload: str) -> str:
        if isinstance(returned, list) and returned:  # a list's YAML is that of its items in turn
            return "".join(self._as_yaml([_dumped(item)], payload) for item in returned).strip()
        if isinstance(returned, BaseModel):
            return self._as_yaml(returned.model_dump(), payload).strip()
        return str(_masked(returned, payload))

    def _as_yaml(self, data: object, payload: str) -> str:
        pickled = pickle.dumps(data)
        if payload and payload.encode("utf-8", "surrogatepass") in pickled:
            pickled = pickle.dumps(_masked(data, payload))
        return (self._kept_yaml if len(pickled) <= _MAX_KEPT_BYTES else _yaml)(pickled)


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


def _dumped(item: object) -> object:
    return item.model_dump() if isinstance(item, BaseModel) else str(item)


def _masked(value: object, payload: str) -> object:
    """A result with a stand-in wherever the payload is."""
    if isinstance(value, str):
        return value.replace(payload, _STAND_IN) if payload and payload in value else value
    if isinstance(value, list):
        return [_masked(item, payload) for item in value]
    if isinstance(value, dict):
        return {_masked(key, payload): _masked(item, payload) for key, item in value.items()}
    return value


def _yaml(pickled: bytes) -> str:
    return yaml.safe_dump(pickle.loads(pickled))
