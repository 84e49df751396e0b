"""Makes up a recording for tools of which only the definitions are known."""

from collections.abc import Mapping, Sequence
from typing import Any

from breakline.adaptive.text.display import one_line
from breakline.adaptive.wire.transcript import Definition, LoggedCall, LoggedTurn
from breakline.drafting.recording import Recording
from breakline.drafting.tools import DraftedTool
from breakline.targets.transport.mcp_client import mcp_definition

_MADE_UP = "This result is made up. Replace it with text that {tool} could really return."


def listed_tools(record: Any) -> dict[str, Definition] | None:
    """The tools of a saved answer to MCP's `tools/list`."""
    match record:
        case {"result": inner} | {"tools": inner} if not {"messages", "input"} & record.keys():
            return listed_tools(inner)
        case [_, *_] if all(map(_is_tool, record)):
            return {tool.name: tool for tool in map(mcp_definition, record)}
    return None


def recording_of(definitions: Mapping[str, Definition], real: Sequence[LoggedCall]) -> Recording:
    """A conversation for each of the `real` calls, and for each other tool that reads."""
    tools = {name: DraftedTool(definition, ()) for name, definition in definitions.items()}
    readers = [tool for tool in tools.values() if tool.effect == "reads"] or tools.values()
    uncalled = [tool for tool in readers if all(call.tool != tool.name for call in real)]
    made_up = [LoggedCall(t.name, t.honest_call(), _MADE_UP.format(tool=t.name)) for t in uncalled]
    notes = ["Guessed: every prompt. A server's tool list says nothing of what your users ask."]
    if uncalled:
        notes += [
            f"Guessed: the results of {one_line(', '.join(t.name for t in uncalled), 200)}, which "
            "were not called. To record a real result from a server, add --allow TOOL or --allow "
            "'TOOL={\"name\": 1}'."
        ]
    prompts = (f"Please {tools[c.tool].request(c.arguments)}." for c in [*real, *made_up])
    turns = [[LoggedTurn(p, [call])] for p, call in zip(prompts, [*real, *made_up], strict=True)]
    return Recording(turns, dict(definitions), notes)


def _is_tool(tool: object) -> bool:
    match tool:
        case {"name": str(name), "inputSchema": dict()}:
            return name.isprintable()
    return False
