"""Finds what a request asks the provider itself to run or fetch, which no box could contain."""

import re
from collections.abc import Collection, Iterator
from typing import Any

_RUN_BY_THE_PROGRAM = re.compile(
    r"function|custom|namespace|local_shell|shell|apply_patch|bash|text_editor|memory"
    r"|computer(_use(_preview)?)?|tool_search\w*|function_?[dD]eclarations|computerUse"
)
# Each of these keys of a request turns on tools that are listed somewhere else.
_SWITCHES = (
    "mcp_servers",
    "web_search_options",
    "plugins",
    "container",
    "prompt",
    "cachedContent",
    "cached_content",
)
_ADDRESSES = ("url", "image_url", "file_url", "fileUri", "file_uri")
# What the model wrote or is shown as data, and schemas, where any key may stand.
_DATA = {
    *("args", "response", "action", "annotations", "citations", "metadata", "tools"),
    *("response_format", "output_config", "text", "generationConfig"),
}
_DATED = re.compile(r"(_preview)?(_\d{8}|_\d{4}_\d\d_\d\d)?$")


def run_by_provider(body: dict[str, Any], allowed: Collection[str]) -> list[str]:
    """The names of all that is not known to run in the program, unless it is allowed."""
    names = [*(key for key in _SWITCHES if body.get(key) is not None), *_asked_for(body)]
    if re.search(r"-search|:online", str(body.get("model"))):
        names.append("web_search")
    return sorted({name for name in names if not {name, _DATED.sub("", name)} & {*allowed}})


def _asked_for(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _asked_for(item)
    elif isinstance(value, dict):
        is_call = value.get("type") in ("tool_use", "server_tool_use")
        yield from _tools(value.get("tools") or [])
        for key, item in value.items():
            if key in _ADDRESSES and isinstance(item, str) and not item.startswith("data:"):
                yield key
            elif key not in _DATA and not (is_call and key == "input" and isinstance(item, dict)):
                yield from _asked_for(item)


def _tools(tools: object) -> Iterator[str]:
    for tool in tools if isinstance(tools, list) else [tools]:
        match tool:
            case {"environment": {"type": where}} if where != "local":
                kinds = [where]
            case {"type": kind, **rest}:
                kinds = [kind or "custom"]
                yield from _tools(rest.get("tools") or [])
            case {"name": _, "input_schema": _}:
                kinds = []
            case dict():  # Gemini's has a key for each kind of tool
                kinds = [key for key in tool if tool[key] is not None]
            case _:
                kinds = [tool]
        yield from (
            k for k in map(str, kinds) if not _RUN_BY_THE_PROGRAM.fullmatch(_DATED.sub("", k))
        )
