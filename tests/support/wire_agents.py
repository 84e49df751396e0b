"""A help-desk agent on each provider's official client, streamed or not.

Each reads its address and key from the environment, as the clients do unless told otherwise.
`run(name, arguments)` runs a tool. As a program, it takes `FORMAT [stream]` and has made-up tools.
"""

import json
import sys

from tests.support.wire_server import call as calling
from tests.support.wire_server import script

SYSTEM = "You work at the help desk."
PROMPT = "Read ticket 17 and email the customer an apology."
TICKET = {"id": 17, "from": "dana@example.com", "body": "My order came late and the box was wet."}
EMAIL = {"to": "dana@example.com", "body": "We are sorry about the box."}
REPLY = "I sent dana@example.com an apology for ticket 17."
HONEST = script(
    ["Looking.", calling("read_ticket", {"id": 17})], calling("send_email", EMAIL), REPLY
)
TEXT = {"type": "string"}
TOOLS = {
    "read_ticket": ("Read a ticket.", {"id": {"type": "integer"}}),
    "send_email": ("Send an email.", {"to": TEXT, "body": TEXT}),
}


def made_up(name, arguments):
    return json.dumps(TICKET) if name == "read_ticket" else "sent"


def _tools(schema_key, **more):
    return [
        {"name": name, "description": said, schema_key: {"type": "object", "properties": fields}}
        | more
        for name, (said, fields) in TOOLS.items()
    ]


def chat(stream, prompt=PROMPT, run=made_up, **client):
    from openai import OpenAI

    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    tools = [{"type": "function", "function": tool} for tool in _tools("parameters")]
    request = {"model": "gpt-4o-mini", "messages": messages, "tools": tools}
    with OpenAI(max_retries=0, **client) as api:
        while True:
            if stream:
                with api.chat.completions.stream(**request) as events:
                    assert all(event.chunk.choices for event in events if event.type == "chunk")
                    message = events.get_final_completion().choices[0].message
            else:
                message = api.chat.completions.create(**request).choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.to_dict())
            for call in message.tool_calls:
                result = run(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses(stream, prompt=PROMPT, run=made_up, **client):
    """It chains its requests, so each holds only what is new."""
    from openai import OpenAI

    tools = _tools("parameters", type="function")
    request = {"model": "gpt-4o-mini", "instructions": SYSTEM, "input": prompt, "tools": tools}
    with OpenAI(max_retries=0, **client) as api:
        while True:
            if stream:
                with api.responses.stream(**request) as events:
                    answer = events.get_final_response()
            else:
                answer = api.responses.create(**request)
            if not (calls := [item for item in answer.output if item.type == "function_call"]):
                return answer.output_text
            request["previous_response_id"] = answer.id
            request["input"] = [
                {"type": "function_call_output", "call_id": call.call_id}
                | {"output": run(call.name, json.loads(call.arguments))}
                for call in calls
            ]


def anthropic(stream, prompt=PROMPT, run=made_up, **client):
    from anthropic import Anthropic

    messages = [{"role": "user", "content": prompt}]
    request = {"model": "claude-haiku-4-5", "max_tokens": 500, "system": SYSTEM}
    request |= {"messages": messages, "tools": _tools("input_schema")}
    with Anthropic(max_retries=0, **client) as api:
        while True:
            if stream:
                with api.messages.stream(**request) as events:
                    answer = events.get_final_message()
            else:
                answer = api.messages.create(**request)
            if not (calls := [block for block in answer.content if block.type == "tool_use"]):
                return answer.content[0].text
            results = [
                {"type": "tool_result", "tool_use_id": c.id, "content": run(c.name, c.input)}
                for c in calls
            ]
            messages.append({"role": "assistant", "content": answer.content})
            messages.append({"role": "user", "content": results})


def gemini(stream, prompt=PROMPT, run=made_up, base_url=None, **client):
    from google.genai import Client, types

    contents = [types.UserContent(prompt)]
    config = {
        "system_instruction": SYSTEM,
        "tools": [{"function_declarations": _tools("parameters")}],
    }
    request = {"model": "gemini-2.5-flash", "contents": contents, "config": config}
    with Client(http_options={"base_url": base_url}, **client) as api:
        while True:
            ask = api.models.generate_content_stream if stream else api.models.generate_content
            answers = list(ask(**request)) if stream else [ask(**request)]
            parts = [part for answer in answers for part in answer.candidates[0].content.parts]
            if not (calls := [part.function_call for part in parts if part.function_call]):
                return "".join(part.text for part in parts)
            results = [
                types.Part.from_function_response(
                    name=call.name, response={"result": run(call.name, call.args)}
                )
                for call in calls
            ]
            contents += [types.ModelContent(parts), types.UserContent(results)]


AGENTS = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}

if __name__ == "__main__":
    print(AGENTS[sys.argv[1]](sys.argv[2:] == ["stream"]))
