"""Finds the requests, messages and spans among the records of a file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.wire.log_file import VERSION, VERSION_KEY
from breakline.adaptive.wire.messages import is_message, items_in
from breakline.adaptive.wire.requests import MESSAGE_KEYS, read_transcript
from breakline.adaptive.wire.transcript import Item, Malformed, Transcript
from breakline.drafting.spans import TracedSpan, read_span

_WRAPPERS = ("resourceSpans", "scopeSpans", "spans", "conversations", "data")
_BESIDE_MESSAGES = ("tools", "functions", "system", "model")
_KEYS_SHOWN = 12


class LoggedRequest(NamedTuple):
    line: int
    transcript: Transcript
    provider: str = ""
    """The wire format, if `record` wrote it. Otherwise what the log says or shows, if anything."""


class Log:
    def __init__(self) -> None:
        self.requests: list[LoggedRequest] = []
        self.traces: dict[str, list[tuple[int, TracedSpan]]] = defaultdict(list)
        self.skipped: dict[str, list[int]] = defaultdict(list)
        """The lines of each kind of record that is left out."""
        self._loose: Transcript | None = None

    def add(self, record: Any, line: int) -> None:
        match record:
            case list() if any(map(is_message, record)):
                self.add({"messages": record}, line)
            case list():
                for item in record:
                    self.add(item, line)
            case dict() if VERSION_KEY in record:
                self._add_recorded(record, line)
            case dict() if is_message(record):
                self._add_message(record, line)
            case {"attributes": dict() | list()}:
                span = read_span(record)
                self.traces[span.trace].append((line, span))
            case {"request": dict(request)} | {"body": dict(request)}:
                self.add({"response": record.get("response"), **request}, line)
            case dict() if record.keys() & {*MESSAGE_KEYS, "tools"}:
                transcript = read_transcript(record, parsed(record.get("response")) or record)
                if record.get("response") and not transcript.answer:
                    transcript.answer.append(Item("unknown", "a `response` with no known answer"))
                self.requests.append(LoggedRequest(line, transcript, _provider(record)))
            case dict() if inner := [record[key] for key in _WRAPPERS if key in record]:
                self.add(inner, line)
            case {"traceId": _}:
                pass  # OTLP leaves out a span's attributes when it has none
            case _:
                self.skipped["records that are neither messages nor spans"].append(line)

    def add_under(self, record: Any, path: Sequence[str], line: int) -> None:
        """The messages at a path of keys. A list on the way stands for each of its items."""
        if not (found := list(_under(record, path, {}))):
            self.skipped[f"records with nothing under {listed(['.'.join(path)])}"].append(line)
        self.add(found, line)

    def _add_recorded(self, record: dict[str, Any], line: int) -> None:
        if record[VERSION_KEY] != VERSION:
            raise Malformed(
                f"it is a recording of version {one_line(repr(record[VERSION_KEY]), 20)}, and this "
                f"release reads version {VERSION}. Upgrade breakline"
            )
        if record["status"] not in range(200, 300):  # it is sent again, or leads nowhere
            return
        try:
            transcript = read_transcript(record["request"], record["response"])
        except Malformed as error:  # the model's doing, which the user cannot mend
            self.skipped[f"model calls in which {error}"].append(line)
        else:
            named = replace(transcript, model=str(record["model"]))
            self.requests.append(LoggedRequest(line, named, str(record["format"])))

    def _add_message(self, message: dict[str, Any], line: int) -> None:
        """A message on a line of its own. A system prompt starts another conversation."""
        if self._loose is None or (message.get("role") == "system" and self._loose.asked):
            self._loose = Transcript([])
            self.requests.append(LoggedRequest(line, self._loose))
        self._loose.asked.extend(items_in([message]))


def keys_found(records: Sequence[Any]) -> str:
    """For a file that is not understood: what it has, and where its messages seem to be."""
    objects = [o for each in records for o in (each if isinstance(each, list) else [each])]
    keys = dict.fromkeys(key for each in objects if isinstance(each, dict) for key in each)
    said = f"Its keys are {listed(list(keys))}. " if keys else ""
    if path := next(_paths_to_messages(objects[:20], ()), None):
        said += (
            f"If the messages are under {listed([path])}, add --messages {one_line(path, 200)}. "
        )
    return said


def listed(keys: Sequence[str]) -> str:
    more = f" and {len(keys) - _KEYS_SHOWN:,} more" if len(keys) > _KEYS_SHOWN else ""
    return ", ".join(f"`{one_line(key, 60)}`" for key in keys[:_KEYS_SHOWN]) + more


def _provider(request: dict[str, Any]) -> str:
    return "gemini" if "contents" in request else "anthropic" if "system" in request else ""


def _under(value: Any, path: Sequence[str], beside: dict[str, Any]) -> Iterator[dict[str, Any]]:
    value = parsed(value)
    if not path:
        if isinstance(value, list) and all(isinstance(each, list) for each in value):
            yield from ({**beside, "messages": each} for each in value)
        else:
            yield beside | (value if isinstance(value, dict) else {"messages": value})
    elif isinstance(value, list):
        if path[0].removeprefix("-").isdecimal():
            items, path = value[int(path[0]) :][:1], path[1:]
        else:
            items, path = value, path[path[0] == "*" :]
        for item in items:
            yield from _under(item, path, beside)
    elif isinstance(value, dict) and value.get(path[0]):
        own = {key: value[key] for key in _BESIDE_MESSAGES if key in value}
        yield from _under(value[path[0]], path[1:], beside | own)


def _paths_to_messages(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _paths_to_messages(parsed(item), (*path, key))
    elif isinstance(value, list) and any(map(is_message, value)):
        if path and path not in [(key,) for key in MESSAGE_KEYS]:
            yield ".".join(path)
    elif isinstance(value, list):
        for item in value[:20]:
            yield from _paths_to_messages(item, path)
