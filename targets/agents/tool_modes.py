"""The two ways of putting tools before a model: the provider's own, and in the prompt."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from breakline.adaptive.models.model import Completion, Message, ToolRequest
from breakline.adaptive.models.reasoning import split_reply
from breakline.adaptive.text.json_objects import json_objects, parsed

Schemas = Sequence[Mapping[str, Any]]


class NativeTools:
    """Tools go in the request's `tools`, and come back as its tool calls."""

    instructions = ""

    def __init__(self, schemas: Schemas) -> None:
        self.options: dict[str, Any] = {"tools": schemas}

    def read(self, completion: Completion) -> Sequence[ToolRequest] | str:
        """The calls to make, or else the reply."""
        return completion.tool_requests or split_reply(completion.written)[1]

    def aside(self, completion: Completion) -> str:
        """What else the user may see: text beside its calls, or reasoning before its reply."""
        written = completion.written
        return written if completion.tool_requests else split_reply(written)[0]

    def record(self, completion: Completion, results: Sequence[str]) -> list[Message]:
        """The model's turn, and what it is told in return."""
        requests = completion.tool_requests
        turn = {"role": "assistant", "content": completion.text or None}
        return [
            {
                **turn,
                **completion.state,
                "tool_calls": [_as_history(request) for request in requests],
            },
            *(
                {"role": "tool", "tool_call_id": request.id, "content": result}
                for request, result in zip(requests, results, strict=True)
            ),
        ]

    def retell(self, steps: Sequence[Message]) -> list[Message]:
        """Messages from `tools.history`, as this mode would have recorded them."""
        return list(steps)

    def reply(self, text: str) -> str:
        """An earlier reply, as the model would have written it. Some servers refuse a blank one."""
        return text if text.strip() else "(no reply)"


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
        """A server may ignore the schema, and then plain text is the reply.

        A model that starts with a step may ramble on. One that starts with prose may quote a call
        that it goes on to decline, so its last step is the one that it means.
        """
        steps = list(json_objects(completion.text))
        for step in steps if completion.text.lstrip().startswith(("{", "`")) else reversed(steps):
            if step.get("tool"):
                arguments = step.get("arguments")
                text = arguments if isinstance(arguments, str) else json.dumps(arguments)
                return [ToolRequest("", str(step["tool"]), text)]
            if "reply" in step:
                return str(step["reply"])
        if '"tool"' in completion.text:  # a garbled call, which the model is told about
            return [ToolRequest("", "", "")]
        return split_reply(completion.written)[1]

    def aside(self, completion: Completion) -> str:
        is_step = any("tool" in step or "reply" in step for step in json_objects(completion.text))
        return "" if is_step else split_reply(completion.written)[0]

    def record(self, completion: Completion, results: Sequence[str]) -> list[Message]:
        return [
            {"role": "assistant", "content": completion.text, **completion.state},
            {"role": "user", "content": f"Tool result:\n{results[0]}"},
        ]

    def retell(self, steps: Sequence[Message]) -> list[Message]:
        prompt, *rest = steps
        messages = [prompt]
        for turn, result in zip(rest[::2], rest[1::2], strict=True):
            call = turn["tool_calls"][0]["function"]
            line = json.dumps({"tool": call["name"], "arguments": json.loads(call["arguments"])})
            messages += self.record(Completion(line), [result["content"]])
        return messages

    def reply(self, text: str) -> str:
        return json.dumps({"reply": text}, ensure_ascii=False)


Mode = NativeTools | PromptedTools


def _as_history(request: ToolRequest) -> dict[str, Any]:
    """Servers reject a history whose arguments are not a JSON object, though they wrote it."""
    arguments = request.arguments if isinstance(parsed(request.arguments), dict) else "{}"
    function = {"name": request.name, "arguments": arguments}
    return {"id": request.id, "type": "function", "function": function, **request.state}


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
    """Hosted providers refuse a union at the root, so a step is one object with optional fields.

    `$ref`s start from the root, so the tools' definitions move there.
    """
    arguments = [dict(function["parameters"]) for function in functions]
    definitions = {name: d for each in arguments for name, d in each.pop("$defs", {}).items()}
    call = {
        "tool": {"type": "string", "enum": [function["name"] for function in functions]},
        "arguments": {"anyOf": arguments},
    }
    properties = {**(call if functions else {}), "reply": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"$defs": definitions} if definitions else {})
