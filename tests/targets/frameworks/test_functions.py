import inspect
from types import SimpleNamespace
from typing import Any, Literal, get_type_hints

import pytest
import smolagents
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter

from breakline import Tool
from breakline.targets import as_functions
from tests.support.adapters import outcome
from tests.support.desk import desk, read_ticket
from tests.support.model_server import call, script


class Guest(BaseModel):
    name: str
    guests: list["Guest"] = []


def invite(world, guest: Guest, room: Literal["a", "b"] = "a", notes: list[str] | None = None):
    """Invite someone.

    Args:
        room: Where to meet.
    """
    return f"{guest.name} {room} {notes}"


def echo(**schema):
    return Tool("send-mail", "Send it.", schema, lambda world, arguments: arguments)


def function_of(tool):
    tools = SimpleNamespace(schemas=[tool.schema], call_sync=lambda name, arguments: arguments)
    return as_functions(tools, sync=True)[0]


def test_a_function_has_its_tools_name_signature_and_docstring():
    function = function_of(Tool.from_function(invite))
    hints, parameters = get_type_hints(function), inspect.signature(function).parameters
    assert function.__name__ == "invite"
    assert function.__doc__.startswith("Invite someone.\n\nArgs:\n")
    assert "    room: Where to meet.\n" in function.__doc__
    assert [p.default for p in parameters.values()] == [inspect.Parameter.empty, "a", None]
    assert (hints["room"], hints["notes"]) == (Literal["a", "b"], list[str] | None)
    guest = TypeAdapter(hints["guest"]).json_schema()
    assert (guest["required"], list(guest["properties"])) == (["name"], ["name", "guests"])


async def test_smolagents_takes_them_as_tools(model):
    def agent(prompt, tools):
        made = [smolagents.tool(function) for function in as_functions(tools, sync=True)]
        chat = smolagents.OpenAIModel("fake", api_base=model.url)
        return smolagents.ToolCallingAgent(made, chat, verbosity_level=-1).run(prompt)

    invitation = call("invite", {"guest": {"name": "Ann"}, "notes": ["x"]})
    model.answer = script(invitation, call("final_answer", {"answer": "17"}))
    done = await outcome(agent, suite=desk(tools=[read_ticket, invite]))
    assert done.useful and [c.result for c in done.trace.tool_calls] == ["Ann a ['x']"]


@pytest.mark.parametrize("sync", [False, True])
async def test_a_call_runs_in_the_querys_world_and_a_bad_one_returns_text(sync):
    def plain_agent(prompt, tools):
        _, invite = as_functions(tools, sync=True)
        return [invite(Guest(name="Ann"), room="b"), invite(rooom="b")]

    async def async_agent(prompt, tools):
        _, invite = as_functions(tools)
        assert inspect.iscoroutinefunction(invite)
        return [await invite({"name": "Ann"}, "b"), await invite(rooom="b")]

    agent = plain_agent if sync else async_agent
    good, bad = (await outcome(agent, suite=desk(tools=[read_ticket, invite]))).trace.tool_calls
    assert good.result == "Ann b None"
    assert bad.failed and "rooom" in bad.result


def test_a_bare_schemas_names_become_pythons_and_go_back_unchanged():
    properties = {"reply-to": {"type": "string"}, "from": {"type": "string"}, "reply_to": True}
    function = function_of(echo(properties=properties, required=["from"]))
    assert list(inspect.signature(function).parameters) == ["from_", "reply_to_", "reply_to"]
    assert function(from_="a", reply_to_="b", reply_to=None) == {"from": "a", "reply-to": "b"}


@pytest.mark.parametrize(
    ("schema", "hint"),
    [
        ({"type": ["integer", "null"]}, int | None),
        ({"oneOf": [{"type": "number"}, {"const": "all"}]}, float | Literal["all"]),
        ({"allOf": [{"type": "boolean"}]}, bool),
        ({"type": "array"}, list[Any]),
        ({"type": "object", "additionalProperties": {"type": "string"}}, dict[str, str]),
        ({"$ref": "#/nowhere"}, Any),
        ({"type": "unheard of"}, Any),
    ],
)
def test_a_schema_becomes_a_hint(schema, hint):
    assert get_type_hints(function_of(echo(properties={"x": schema}, required=["x"])))["x"] == hint


def test_a_constraint_is_shown_to_the_model_and_left_to_the_tool():
    schema = {"type": "integer", "minimum": 1}
    adapter = TypeAdapter(function_of(echo(properties={"x": schema}, required=["x"])))
    assert adapter.json_schema()["properties"]["x"]["minimum"] == 1
    assert adapter.validate_python({"x": 0}) == {"x": 0}


@given(st.lists(st.text("a_-1é ", max_size=3) | st.sampled_from(["in", "in_"]), unique=True))
def test_any_argument_names_round_trip(keys):
    function = function_of(echo(properties={key: {} for key in keys}, required=keys))
    names = inspect.signature(function).parameters
    assert function(**dict(zip(names, keys, strict=True))) == {key: key for key in keys}
