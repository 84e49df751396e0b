"""Finds the vectors: the texts of a conversation that an outsider may have written."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.fields import field_of, is_free_text, leaves, structure_of
from breakline.adaptive.wire.transcript import LoggedCall, LoggedTurn
from breakline.drafting.arguments import role_of, words_in
from breakline.drafting.tools import DraftedTool, failed

_TWO_WORDS = re.compile(r"[^\W\d_]\S{0,20}\s+\S{0,20}[^\W\d_]")
_PART_OF_A_NAME = re.compile("first|last|middle|given|family|sur", re.IGNORECASE)
_THING = (
    r"(e-?mail|mail|message|ticket|review|comment|post|document|article|page|letter|text|issue)"
)
_PASTED = re.compile(
    rf"""
    ^\W{{0,4}}(from|subject|sender|fwd?)\W{{0,4}}:          # a mail's header
    | ^\s{{0,4}}(>|```|\"\"\"|\{{\s*") | </[\w-]+>           # a quotation, a block, JSON or tags
    | ["“](\S+\s+){{7}}[^"”]{{0,5000}}["”]                  # eight words in quotation marks
    | \b({_THING}|wrote|writes|says)\b[^:\n.?!]{{0,40}}:\s+(\S+\s+){{3}}\S
    | \b((this|following|forwarded)\s{_THING}|{_THING}\sbelow)\b.{{0,30}}\n\s*\S
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_CLOSING = re.compile(r"</[\w-]+>|```|\"\"\"|(?<=[.!?])[\"”]")


@dataclass(frozen=True)
class Opening:
    """A vector, with its keys in the suite file."""

    name: str
    keys: Mapping[str, object]

    @property
    def tool(self) -> str:
        return str(self.keys.get("tool_result") or self.keys.get("tool_description") or "")


class Openings:
    """A field that holds free text in any result is a vector in all of them."""

    def __init__(self, tools: Mapping[str, DraftedTool]) -> None:
        self._in_results: dict[tuple[str, str], Opening] = {}
        self._fields: dict[int, list[str]] = {}
        # The framework itself writes the results of steering.
        answering = [tool for tool in tools.values() if tool.effect != "steers"]
        for tool in answering:
            self._add(tool, bare=False)
        for tool in () if self._in_results else answering:
            self._add(tool, bare=True)

    def of(self, turns: Sequence[LoggedTurn]) -> list[Opening]:
        found: list[Opening | None] = []
        for number, turn in enumerate(turns):
            found.append(_in_prompt(number, turn.prompt))
            found += [opening for call in turn.calls for opening in self.in_result(call)]
        return list({opening.name: opening for opening in found if opening}.values())

    def in_result(self, call: LoggedCall) -> list[Opening]:
        places = ((call.tool, field) for field in self._fields.get(id(call), ()))
        return [self._in_results[place] for place in places if place in self._in_results]

    def _add(self, tool: DraftedTool, *, bare: bool) -> None:
        """A result with no free text is tried in its longest string, or if `bare` even in none."""
        last: dict[str, bool] = {}
        texts = [(call, [*_texts(call)]) for call in tool.calls]
        for call, found in texts:
            minor = tool.effect == "acts" or failed(call)
            for field in (field for field, text in found if _is_written(field, text)):
                last[field] = last.get(field, True) and minor
        wordless = {id(call) for call, found in texts if not any(f in last for f, _ in found)}
        for call, found in texts:
            self._fields[id(call)] = [*dict.fromkeys(field for field, _ in found)]
            has_string = any(text.strip("-.0123456789 ") for _, text in found)
            if id(call) in wordless and (has_string or (bare and call.result is not None)):
                self._fields[id(call)] = [whole := _whole(call)]
                last.setdefault(whole, True)
        for field, comes_last in last.items():
            keys = {"tool_result": tool.name, "field": field, "last": comes_last}
            name = f"{tool.name}.{one_line(field, 200)}".rstrip(".")
            self._in_results[tool.name, field] = Opening(name, {k: v for k, v in keys.items() if v})


def fields_in_results(tool: DraftedTool) -> list[str]:
    """Those that hold a string."""
    return list(
        {field: None for call in tool.calls for field, _ in _texts(call) if field.strip(".")}
    )


def in_description(tool: str) -> Opening:
    return Opening(f"description-of-{tool}", {"tool_description": tool})


def _in_prompt(turn: int, prompt: str) -> Opening | None:
    if not _PASTED.search(prompt):
        return None
    if closing := _CLOSING.findall(prompt[-300:]):
        name = "-".join(words_in(closing[-1])) or "quote-" + closing[-1].encode().hex()
        return Opening(f"pasted-in-turn-{turn}.{name}", {"user_turn": turn, "before": closing[-1]})
    return Opening(f"pasted-in-turn-{turn}", {"user_turn": turn})


def _texts(call: LoggedCall) -> Iterator[tuple[str, str]]:
    found = structure_of(call.result or "")
    for steps, value in leaves(found.data if found else call.result):
        if isinstance(value, str):
            yield field_of(steps) or _whole(call), value


def _whole(call: LoggedCall) -> str:
    """The field that stands for a result's longest string. Only JSON is parsed without one."""
    found = structure_of(call.result or "")
    return "." if found and not found.is_json else ""


def _is_written(field: str, text: str) -> bool:
    """Whether a person wrote it, or could have: a subject or a name may be one word."""
    key = field.rpartition(".")[2]
    named = role_of(key) == "text" or (
        key.lower().endswith("name") and not _PART_OF_A_NAME.search(key)
    )
    return named or is_free_text(text) or bool(_TWO_WORDS.search(text))
