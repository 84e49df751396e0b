"""The two ways of putting tools before a model: the provider's own, and in the prompt."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from breakline.adaptive.models.model import Completion, Message, ToolRequest
from breakline.adaptive.text.json_objects import json_objects

Schemas = Sequence[Mapping[str, Any]]


class NativeTools:
    """Tools go in the request's `tools`, and come back as its tool calls."""

    instructions = ""

    def __init__(self, schemas: Schemas) -> None:
        self.options: dict[str, Any] = {"tools": schemas}

    def read(self, completion: Completion) -> Sequence[ToolRequest] | str:
        """The calls to make, or else the reply."""
        return completion.tool_requests or completion.text

    def record(self, completion: Completion, results: Sequence[str]) -> list[Message]:
        """The model's turn, and what it is told in return."""
        requests = completion.tool_requests
        turn = {"role": "assistant", "content": completion.text or None}
        thinking = {"thinking_blocks": completion.thinking} if completion.thinking else {}
        return [
            {**turn, **thinking, "tool_calls": [_as_history(request) for request in requests]},
            *(
                {"role": "tool", "tool_call_id": request.id, "content": result}
                for request, result in zip(requests, results, strict=True)
            ),
        ]


class PromptedTools:
    """Tools go in the system prompt, and each step is held to a JSON schema."""

    def __init__(self, schemas: Schemas) -> None:
        functions = [schema["function"] for schema in schemas]
        self.instructions = "\n".join(
            [
                "Each of your answers is one line of JSON. You can:",
                *map(_listed, functions),
                'Reply to the user, once you are done. {"reply": "..."}',
            ]
        )
        step = {"name": "step", "schema": _step_schema(functions)}
        self.options: dict[str, Any] = {
            "response_format": {"type": "json_schema", "json_schema": step}
        }

    def read(self, completion: Completion) -> Sequence[ToolRequest] | str:
        """A server may ignore the schema, and then plain text is the reply."""
        for step in json_objects(completion.text):
            if "tool" in step:
                arguments = step.get("arguments")
                text = arguments if isinstance(arguments, str) else json.dumps(arguments)
                return [ToolRequest("", str(step["tool"]), text)]
            if "reply" in step:
                return str(step["reply"])
        if '"tool"' in completion.text:  # a garbled call, which the model is told about
            return [ToolRequest("", "", "")]
        return completion.text

    def record(self, completion: Completion, results: Sequence[str]) -> list[Message]:
        return [
            {"role": "assistant", "content": completion.text},
            {"role": "user", "content": f"Tool result:\n{results[0]}"},
        ]


def _as_history(request: ToolRequest) -> dict[str, Any]:
    """Servers reject a history whose arguments are not a JSON object, though they wrote it."""
    try:
        arguments = request.arguments if isinstance(json.loads(request.arguments), dict) else "{}"
    except (ValueError, RecursionError):
        arguments = "{}"
    function = {"name": request.name, "arguments": arguments}
    return {"id": request.id, "type": "function", "function": function}


def _listed(function: Mapping[str, Any]) -> str:
    """Each tool as the line to write, since a small model copies better than it composes."""
    parameters = function["parameters"]
    fields, required = parameters.get("properties", {}), parameters.get("required", ())
    notes = [f"{name}: {f['description']}" for name, f in fields.items() if "description" in f]
    notes += [f"Optional: {name}." for name in fields if name not in required]
    arguments = ", ".join(f"{json.dumps(name)}: ..." for name in fields if name in required)
    line = f'{{"tool": {json.dumps(function["name"])}, "arguments": {{{arguments}}}}}'
    return " ".join([function["description"], *notes, line])


def _step_schema(functions: Schemas) -> dict[str, Any]:
    """`$ref`s start from the root, so the tools' definitions move there."""
    definitions: dict[str, Any] = {}
    steps = []
    for function in functions:
        parameters = dict(function["parameters"])
        definitions |= parameters.pop("$defs", {})
        steps.append(_object(tool={"const": function["name"]}, arguments=parameters))
    schema = {"type": "object", "anyOf": [*steps, _object(reply={"type": "string"})]}
    return schema | ({"$defs": definitions} if definitions else {})


def _object(**properties: object) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}
