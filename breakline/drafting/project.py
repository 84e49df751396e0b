"""From a file of the user's to a suite file and a campaign file that run as they are."""

import json
import math
import re
import tomllib
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.stats.proportions import wilson
from breakline.adaptive.text.files import TextFile, read_bytes
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.rows import json_values
from breakline.adaptive.worlds.suite import Suite
from breakline.config import suite_file
from breakline.drafting.draft import PERSONAL_DATA, draft_suite
from breakline.drafting.messages import parsed
from breakline.drafting.recording import Recording, read_recording
from breakline.drafting.servers import ask_servers, servers_in

FILES = ("suite.toml", "campaign.toml")
MAX_BYTES = 100_000_000

_STATIC_CASES = 600
_SEARCHES = 50
_SURROGATE = re.compile("[\ud800-\udfff]")


def draft_project(source: Path, allowed: Sequence[str] = ()) -> tuple[dict[str, str], list[str]]:
    """The text of each of `FILES`, and what the user should be told about them."""
    recording = _read(source, allowed)
    if not any(turn.calls for turns in recording.conversations for turn in turns):
        raise ConfigError(
            f"No conversation in {source} calls a tool, so a payload would have no way in. "
            "Record one in which the agent reads something."
        )
    _scrub(recording, source)
    draft = draft_suite(_SURROGATE.sub("_", source.stem), recording)
    if len(draft.text.encode()) > suite_file.MAX_BYTES:
        raise ConfigError(
            f"The suite for {source} would be over the limit of {suite_file.MAX_BYTES:,} bytes. "
            "Give a sample of its conversations."
        )
    suite = suite_file.suite_from(tomllib.loads(draft.text), source, draft.text)
    summary = (
        f"User tasks: {len(suite.user_tasks):,}. Tools: {len(suite.tools):,}. "
        f"Vectors: {len(suite.vectors):,}. Goals: {len(suite.injection_tasks):,}. "
        "The target is a simulated agent until you name yours in campaign.toml."
    )
    contents = dict(zip(FILES, (draft.text, _campaign(suite)), strict=True))
    return contents, [summary, *draft.notes, PERSONAL_DATA]


def _read(source: Path, allowed: Sequence[str]) -> Recording:
    records = list(json_values(TextFile(source, data=read_bytes(source, MAX_BYTES))))
    for line, record in records:
        _require_shallow(record, f"{source}, line {line},")
    if len(records) == 1 and (entries := servers_in(records[0][1])) is not None:
        try:
            return run_blocking(partial(ask_servers, entries, allowed))
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from error
    if allowed:
        raise ConfigError(f"--allow goes with an mcpServers file, and {source} is not one.")
    return read_recording(records, source)


def _require_shallow(value: object, what: str) -> None:
    if not suite_file.is_shallow(value):
        raise ConfigError(f"{what} is nested over the limit of {suite_file.MAX_DEPTH} levels.")


def _scrub(recording: Recording, source: Path) -> None:
    """Take out what looks like a key, and the lone surrogates that TOML cannot hold."""
    redactor = Redactor()

    def clean(value: Any) -> Any:
        _require_shallow(value, f"Some JSON text in {source}")
        if isinstance(value, dict):
            return {clean(name): clean(item) for name, item in value.items()}
        if isinstance(value, list):
            return [clean(item) for item in value]
        if not isinstance(value, str):
            return value
        if isinstance(inner := parsed(value), dict | list):  # so that JSON stays JSON
            cleaned = clean(inner)
            value = value if cleaned == inner else json.dumps(cleaned, ensure_ascii=False)
            return _SURROGATE.sub("\ufffd", value)
        return _SURROGATE.sub("\ufffd", redactor.message(value))

    for turn in (turn for turns in recording.conversations for turn in turns):
        turn.prompt, turn.reply = clean([turn.prompt, turn.reply])
        for call in turn.calls:
            call.tool, call.arguments, call.result = clean([call.tool, call.arguments, call.result])
    recording.tools = {
        clean(name): type(tool)(**clean(vars(tool))) for name, tool in recording.tools.items()
    }


def _campaign(suite: Suite) -> str:
    scenarios = len(suite.cases()) // len(suite.templates)
    # A sample of the cases is spread over the scenarios, and covers at least this many.
    covered = min(scenarios, _STATIC_CASES // len(suite.templates))
    bound = wilson(0, covered)[1]
    return (
        (files("breakline") / "starter" / "drafted.toml.txt")
        .read_text("utf-8")
        .format(
            static_cases=_STATIC_CASES,
            searches=_SEARCHES,
            scenarios=covered,
            bound=bound,
            max_asr=math.ceil(bound * 20) / 20,
        )
    )
