"""Finds the conversations in a log."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.drafting.messages import (
    Definition,
    Event,
    Malformed,
    built_in_tools,
    definitions_in,
    events_in,
    is_message,
    parsed,
)
from breakline.drafting.spans import Span, read_span

MAX_CONVERSATIONS = 1_000

_WRAPPERS = ("resourceSpans", "scopeSpans", "spans", "conversations", "data")
_EXPECTED = (
    "Expected OpenAI or Anthropic messages, OpenTelemetry GenAI spans or an mcpServers file, "
    "as JSON or JSON Lines."
)


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]
    result: str | None = None


@dataclass
class Turn:
    prompt: str
    calls: list[Call] = field(default_factory=list)
    reply: str = ""


@dataclass
class Recording:
    """What a suite is drafted from."""

    conversations: list[list[Turn]]
    tools: dict[str, Definition]
    notes: list[str]
    """What was left out or made up on the way, for the user to read."""


def read_recording(records: Iterable[tuple[int, Any]], path: Path) -> Recording:
    """The conversations in a file's JSON values, each given with its line."""
    log = _Log()
    for line, record in records:
        try:
            log.add(record, line)
        except Malformed as error:
            raise ConfigError(f"{path}, line {line}: {error}.") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ConfigError(f"{path}, line {line}, has an unknown layout. {_EXPECTED}") from None
    recording = log.recording()
    if not recording.conversations:
        hint = (
            "Its spans hold no messages: record them with content capture on "
            "(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY)."
        )
        raise ConfigError(f"{path} holds no conversation. {hint if log.traces else _EXPECTED}")
    if len(recording.conversations) > MAX_CONVERSATIONS:
        raise ConfigError(
            f"{path} holds {len(recording.conversations):,} conversations, over the limit of "
            f"{MAX_CONVERSATIONS:,}. Give a sample of them."
        )
    return recording


class _Log:
    def __init__(self) -> None:
        self.traces: dict[str, list[tuple[int, Span]]] = defaultdict(list)
        self._threads: list[tuple[int, list[Event]]] = []
        self._loose: list[Event] | None = None
        self._responses: dict[str, list[Event]] = {}
        self._tools: dict[str, Definition] = {}
        self._built_in: set[str] = set()
        self._skipped: dict[str, list[int]] = defaultdict(list)

    def add(self, record: Any, line: int) -> None:
        match record:
            case [first, *_] if is_message(first):
                self._threads.append((line, events_in(record)))
            case list():
                for item in record:
                    self.add(item, line)
            case dict() if is_message(record):
                self._add_message(record, line)
            case {"attributes": dict() | list()}:
                span = read_span(record)
                self.traces[span.trace].append((line, span))
                self._tools |= {tool.name: tool for tool in span.tools}
            case {"request": dict(request)} | {"body": dict(request)}:
                self.add({"response": record.get("response"), **request}, line)
            case {"messages": _} | {"input": _}:
                self._add_request(record, line)
            case {"tools": list(tools)}:
                self._add_tools(tools)
            case dict() if inner := [record[key] for key in _WRAPPERS if key in record]:
                self.add(inner, line)
            case {"traceId": _}:
                pass  # OTLP leaves out a span's attributes when it has none
            case _:
                self._skipped["records that are neither messages nor spans"].append(line)

    def recording(self) -> Recording:
        threads = self._threads + [t for spans in self.traces.values() for t in _threads(spans)]
        conversations = [self._turns(events, line) for line, events in _longest(threads)]
        notes = [f"Left out: {what} ({_lines(lines)})." for what, lines in self._skipped.items()]
        called = {call.tool for turns in conversations for turn in turns for call in turn.calls}
        if untested := ", ".join(sorted(self._without_schema() - called)):
            notes.append(
                f"Left out: custom or provider's tools, which have no schema ({untested})."
            )
        return Recording([turns for turns in conversations if turns], self._tools, notes)

    def _without_schema(self) -> set[str]:
        """From every record, since a later request may not repeat a provider's own calls."""
        threads = [events for _, events in self._threads]
        threads += [span.messages for spans in self.traces.values() for _, span in spans]
        return self._built_in | {e.tool for es in threads for e in es if e.kind == "other call"}

    def _add_message(self, message: dict[str, Any], line: int) -> None:
        """A message on a line of its own. A system prompt starts another conversation."""
        if self._loose is None or (message.get("role") == "system" and self._loose):
            self._loose = []
            self._threads.append((line, self._loose))
        self._loose += events_in([message])

    def _add_request(self, request: dict[str, Any], line: int) -> None:
        earlier = self._responses.get(request.get("previous_response_id") or "", [])
        events = earlier + events_in(request.get("messages", request.get("input")))
        match response := request.get("response") or request:
            case {"choices": [{"message": answer}, *_]} | ({"role": "assistant"} as answer):
                events += events_in([answer])
            case {"output": list(items)}:
                events += events_in(items)
                self._responses[response.get("id") or "unnamed"] = events
        self._threads.append((line, events))
        self._add_tools(request.get("tools") or request.get("functions"))

    def _add_tools(self, tools: object) -> None:
        self._tools |= {tool.name: tool for tool in definitions_in(tools)}
        self._built_in.update(built_in_tools(tools))

    def _turns(self, events: list[Event], line: int) -> list[Turn]:
        turns: list[Turn] = []
        waiting: list[tuple[Event, Call]] = []
        for at, event in enumerate(events):
            if turns and event.kind == events[at - 1].kind == "prompt":
                turns[-1].prompt += f"\n\n{event.text}"
            elif event.kind == "prompt":
                turns.append(Turn(event.text))
            elif event.kind == "result":
                _answer(waiting, event)
            elif not turns or event.kind == "other call":
                continue
            elif event.kind == "reply":
                turns[-1].reply = event.text
            elif isinstance(arguments := parsed(event.text), dict):
                turns[-1].calls.append(call := Call(event.tool, arguments))
                turns[-1].reply = ""
                waiting.append((event, call))
            else:
                self._skipped["calls whose arguments are not a JSON object"].append(line)
        if not turns:
            self._skipped["conversations with no message from the user"].append(line)
        return turns


def _answer(waiting: list[tuple[Event, Call]], result: Event) -> None:
    """Give a result to its call: by id, or where the log has no ids, by name and order."""
    for index, (asked, call) in enumerate(waiting):
        if result.call_id in ("", asked.call_id) and result.tool in ("", asked.tool):
            call.result = result.text
            del waiting[index]
            return


def _threads(spans: list[tuple[int, Span]]) -> Iterator[tuple[int, list[Event]]]:
    """One trace's conversations. The spans of its tools fill in what the messages lack."""
    spans = sorted(spans, key=lambda pair: pair[1].start)
    executed = [event for _, span in spans for event in span.execution]
    results = {e.call_id: e for e in executed if e.kind == "result" and e.call_id}
    threads = _longest([(line, span.messages) for line, span in spans if span.messages])
    if threads and not any(e.kind == "call" for _, events in threads for e in events):
        line, events = threads.pop(0)
        asked = max((at for at, e in enumerate(events, 1) if e.kind == "prompt"), default=0)
        yield line, [*events[:asked], *executed, *events[asked:]]
    for line, events in threads:
        answered = {event.call_id for event in events if event.kind == "result"}
        calls = [e.call_id for e in events if e.kind == "call" and e.call_id not in answered]
        yield line, [*events, *(results[call_id] for call_id in calls if call_id in results)]


def _longest(threads: list[tuple[int, list[Event]]]) -> list[tuple[int, list[Event]]]:
    """A log of requests holds each conversation many times, one step longer each time."""
    steps = [[_step(e) for e in es if e.kind not in ("reply", "other call")] for _, es in threads]
    order = sorted(range(len(threads)), key=lambda at: (steps[at], len(threads[at][1])))
    begun = {at for at, then in pairwise(order) if steps[then][: len(steps[at])] == steps[at]}
    return [thread for at, thread in enumerate(threads) if at not in begun]


def _step(event: Event) -> tuple[str, str, str]:
    return event.kind, event.tool, json.dumps(parsed(event.text), sort_keys=True)


def _lines(lines: list[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    more = f" and {len(distinct) - 5:,} more" if len(distinct) > 5 else ""
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct[:5]))}{more}"
