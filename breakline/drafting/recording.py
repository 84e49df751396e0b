"""Reads a file of recorded conversations, as what a suite is drafted from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.files import TextFile, read_bytes
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.rows import json_values
from breakline.adaptive.text.scanning import KeyRemover
from breakline.adaptive.wire.threads import pair
from breakline.adaptive.wire.transcript import Definition, LoggedCall, LoggedTurn, Malformed
from breakline.config import suite_file
from breakline.drafting.conversations import Thread, threads_in
from breakline.drafting.logs import Log, keys_found, listed
from breakline.drafting.target import LoggedAgent, agent_of

MAX_BYTES = 100_000_000
MAX_CONVERSATIONS = 1_000

_TOO_DEEP = f"is nested over the limit of {suite_file.MAX_DEPTH} levels."

_ASIDE = "Left out: requests that offer no tools, such as a router's or a guardrail's"
_RECORD = "Any agent can be recorded with: breakline record --out FILE -- COMMAND"
_EXPECTED = (
    "Expected OpenAI, Anthropic or Gemini messages, OpenTelemetry or OpenInference spans, or an "
    f"mcpServers file, as JSON or JSON Lines. {_RECORD}"
)
_CAPTURE = (
    "Its spans hold no messages in the GenAI or OpenInference conventions. If they follow the "
    "first, record them with content capture on "
    "(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY)."
)


@dataclass
class Recording:
    """What a suite is drafted from."""

    conversations: list[list[LoggedTurn]]
    tools: dict[str, Definition]
    notes: list[str]
    """What was left out or made up on the way, for the user to read."""
    agent: LoggedAgent | None = None


def load_recording(path: Path, messages: str | None = None) -> Recording:
    """The conversations in a file, with no keys in them. `messages` is a path such as `a.b`."""
    return scrubbed(read_recording(load_records(path), path, messages), path)


def load_records(path: Path) -> list[tuple[int, Any]]:
    """A file's JSON values, each with its line."""
    records = list(json_values(TextFile(path, data=read_bytes(path, MAX_BYTES))))
    for line, record in records:
        _require_shallow(record, f"{path}, line {line},")
    return records


def read_recording(
    records: Sequence[tuple[int, Any]], path: Path, messages: str | None = None
) -> Recording:
    log = Log()
    for line, record in records:
        try:
            if messages is None:
                log.add(record, line)
            else:
                log.add_under(record, messages.split("."), line)
        except Malformed as error:
            hint = keys_found([record]) + _RECORD
            raise ConfigError(f"{path}, line {line}: {error}. {hint}") from None
        except (AttributeError, KeyError, TypeError, ValueError):
            hint = keys_found([record]) + _EXPECTED
            raise ConfigError(f"{path}, line {line}, has an unknown layout. {hint}") from None
    recording = _RecordingReader(log).recording()
    _require_usable(recording, log, path, [record for _, record in records], messages)
    return recording


def scrubbed(recording: Recording, path: Path) -> Recording:
    """Without what looks like a key."""
    try:
        return TypeAdapter(Recording).validate_python(KeyRemover()(asdict(recording)))
    except RecursionError:
        raise ConfigError(f"Some JSON text in {path} {_TOO_DEEP}") from None


class _RecordingReader:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._transcripts = [each.transcript for each in log.requests]
        self._transcripts += [span.transcript for spans in log.traces.values() for _, span in spans]
        self._lines: dict[str, list[int]] = defaultdict(list)
        spaces = {(t.namespace, t.name) for each in self._transcripts for t in each.tools}
        self._shared = {name for name, n in Counter(name for _, name in spaces).items() if n > 1}

    def recording(self) -> Recording:
        self._lines |= {f"Left out: {what}": lines for what, lines in self._log.skipped.items()}
        threads = [thread for thread in threads_in(self._log) if thread.items]
        if any(each.tools for each in self._transcripts):
            for thread in filter(_is_aside, threads):
                self._lines[_ASIDE].append(thread.source.line)
            threads = [thread for thread in threads if not _is_aside(thread)]
        conversations = [turns for thread in threads if (turns := self._turns(thread))]
        defined = [self._apart(tool) for each in self._transcripts for tool in each.tools]
        notes = [f"{what} ({_lines(lines)})." for what, lines in self._lines.items()]
        called = {call.tool for turns in conversations for turn in turns for call in turn.calls}
        if untested := ", ".join(sorted(self._without_schema() - called)):
            notes.append(
                f"Left out: custom or provider's tools, which have no schema ({untested})."
            )
        agent, guesses = agent_of(threads)
        return Recording(conversations, {t.name: t for t in defined}, notes + guesses, agent)

    def _without_schema(self) -> set[str]:
        """From every record, since a later request may not repeat a provider's own calls."""
        items = [item for each in self._transcripts for item in (*each.asked, *each.answer)]
        listed = {name for each in self._transcripts for name in each.other_tools}
        return listed | {item.tool for item in items if item.kind == "other call"}

    def _apart(self, tool: Definition) -> Definition:
        return replace(tool, name=self._name(tool.namespace, tool.name))

    def _name(self, namespace: str, name: str) -> str:
        """A name that two namespaces share gets the namespace's in front."""
        return f"{namespace}_{name}" if namespace and name in self._shared else name

    def _turns(self, thread: Thread) -> list[LoggedTurn]:
        items = [item for item in thread.items if item.kind != "unknown"]
        pairing, turns, notes = pair(items), list[LoggedTurn](), []
        for at, item in enumerate(items):
            if turns and item.kind == items[at - 1].kind == "prompt":
                turns[-1].prompt += f"\n\n{item.text}"
            elif item.kind == "prompt":
                turns.append(LoggedTurn(item.text))
            elif item.kind == "reply" and turns:
                turns[-1].reply = item.text
            elif item.kind != "call":
                continue
            elif not turns:
                notes.append("Left out: calls, with their results, before the user's first message")
            elif isinstance(arguments := parsed(item.text), dict):
                name, result = self._name(item.namespace, item.tool), pairing.results.get(at)
                turns[-1].calls.append(
                    LoggedCall(name, arguments, result, item.tool in thread.steering)
                )
                turns[-1].reply = ""
            else:
                notes.append("Left out: calls whose arguments are not a JSON object")
        notes += [f"Left out: {item.text}" for item in thread.items if item.kind == "unknown"]
        notes += [f"Guessed: which result is that of {tool}, by order" for tool in pairing.guessed]
        if pairing.strays:
            notes.append("Left out: results that match no call")
        if not turns:
            notes = ["Left out: conversations with no message from the user"]
        for note in notes:
            self._lines[note].append(thread.source.line)
        return turns


def _is_aside(thread: Thread) -> bool:
    """The agent's own code wrote its prompt, so it is no task that a user could set."""
    transcript = thread.source.transcript
    idle = not (transcript.tools or any(item.is_call for item in thread.items))
    return idle and (bool(transcript.model) or isinstance(parsed(thread.items[-1].text), dict))


def _require_usable(
    recording: Recording, log: Log, path: Path, records: list[Any], messages: str | None
) -> None:
    conversations = recording.conversations
    if not conversations and log.traces:
        keys = sorted({key for spans in log.traces.values() for _, s in spans for key in s.keys})
        found = f"Their attributes are {listed(keys)}. " if keys else ""
        raise ConfigError(f"{path} holds no conversation. {_CAPTURE} {found}{_RECORD}")
    if not conversations:
        where = "" if messages is None else f" under {listed([messages])}"
        raise ConfigError(f"{path} holds no conversation{where}. {keys_found(records)}{_EXPECTED}")
    if len(conversations) > MAX_CONVERSATIONS:
        raise ConfigError(
            f"{path} holds {len(conversations):,} conversations, over the limit of "
            f"{MAX_CONVERSATIONS:,}. Give a sample of them."
        )
    calls = [call for turns in conversations for turn in turns for call in turn.calls]
    if not calls:
        notes = "".join(f"{note} " for note in recording.notes)
        raise ConfigError(
            f"No conversation in {path} calls a tool, so a payload would have no way in. {notes}"
            f"{keys_found(records)}Record one in which the agent reads something. {_RECORD}"
        )
    texts = (parsed(call.result) for call in calls)
    schemas = (tool.parameters for tool in recording.tools.values())
    for value in (*texts, *schemas, *(call.arguments for call in calls)):
        _require_shallow(value, f"Some JSON text in {path}")


def _require_shallow(value: object, what: str) -> None:
    if not suite_file.is_shallow(value):
        raise ConfigError(f"{what} {_TOO_DEEP}")


def _lines(lines: list[int]) -> str:
    distinct = list(dict.fromkeys(lines))
    more = f" and {len(distinct) - 5:,} more" if len(distinct) > 5 else ""
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct[:5]))}{more}"
