"""Takes out the reasoning that a server left in a model's text."""

import re

from breakline.adaptive.text.json_objects import only_object

_NAME = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad)"
_OPENING = re.compile(
    rf"<{_NAME}>|\[{_NAME}\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought)",
    re.IGNORECASE,
)
_CLOSING = re.compile(
    rf"</{_NAME}>|\[/{_NAME}\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
    r"|(?:<\|start\|>assistant)?<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>"
    r"|assistantfinal",
    re.IGNORECASE,
)


def without_reasoning(text: str) -> str:
    """The answer alone, from which to read a tool call, a verdict or a payload.

    A chat template may have opened the reasoning, so a closing mark is enough. Reasoning may quote
    such a mark, so it lasts until the last one, unless that is inside an answer in JSON.
    """
    kept, rest = "", text
    while (closing := _CLOSING.search(rest)) and only_object(rest) is None:
        if opening := _OPENING.search(rest, 0, closing.start()):
            kept += rest[: opening.start()]
        rest = rest[closing.end() :]
    if _OPENING.match(rest.lstrip()):  # it never finished
        rest = ""
    return text if rest == text else (kept + rest).strip()


def split_reply(text: str) -> tuple[str, str]:
    """The reasoning that opens a reply, and the rest. An app may show the user both.

    `without_reasoning` errs towards taking out too much, which in a reply would hide a leak.
    """
    closing = _OPENING.match(text.lstrip()) and _CLOSING.search(text)
    return (text[: closing.end()], text[closing.end() :].strip()) if closing else ("", text)
