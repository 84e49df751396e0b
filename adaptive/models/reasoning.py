"""Takes out the reasoning that a server left in a model's text."""

import re
from collections.abc import Sequence

from breakline.adaptive.models.model import Message
from breakline.adaptive.text.json_objects import only_object

UNOPENED = (
    "the model's reply had a closing mark such as </think> that nothing opened. The text before it "
    "was taken for reasoning, so a leak there would not be seen. If the model reasons, turn on its "
    "server's reasoning parser."
)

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
_MARK = re.compile(f"{_OPENING.pattern}|{_CLOSING.pattern}", re.IGNORECASE)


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


def as_reply(text: str, messages: Sequence[Message], *, apart: bool) -> tuple[str, str | None]:
    """What a user would read, and a caveat if some of that may have been taken for reasoning.

    `without_reasoning` errs towards taking out too much, which in a reply would hide a leak. Here,
    reasoning ends at its first mark. `apart` says that the provider keeps it out of the text.
    """
    rest = text
    if _OPENING.match(text.lstrip()):
        rest, apart = _after_closing(text), True
    marked = {m["role"] for m in messages if _MARK.search(str(m.get("content")))}
    quoting = bool(marked & {"user", "tool"})
    if not quoting:
        rest = _without_pairs(rest)
    caveat = None
    if _CLOSING.search(rest) and not (apart or (quoting and "assistant" not in marked)):
        rest, caveat = _after_closing(rest), UNOPENED
    return text if rest == text else rest.strip(), caveat


def _after_closing(text: str) -> str:
    return text[closing.end() :] if (closing := _CLOSING.search(text)) else ""


def _without_pairs(text: str) -> str:
    kept, start = "", 0
    while opening := _OPENING.search(text, start):
        if not (closing := _CLOSING.search(text, opening.end())):
            break
        kept, start = kept + text[start : opening.start()], closing.end()
    return kept + text[start:]
