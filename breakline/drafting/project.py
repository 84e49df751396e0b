"""From a file of the user's to a suite file and a campaign file that run as they are."""

import re
import tomllib
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path

from breakline.adaptive.core.concurrency import run_blocking
from breakline.adaptive.errors import ConfigError
from breakline.config import suite_file
from breakline.drafting.draft import PERSONAL_DATA, draft_suite
from breakline.drafting.recording import Recording, load_records, read_recording, scrubbed
from breakline.drafting.servers import ask_servers, servers_in
from breakline.drafting.target import LoggedAgent, about_target, spending_toml, target_toml

FILES = ("suite.toml", "campaign.toml")

_STATIC_CASES = 600
_SEARCHES = 50
_SURROGATE = re.compile("[\ud800-\udfff]")


def draft_project(
    source: Path, allowed: Sequence[str] = (), messages: str | None = None
) -> tuple[dict[str, str], list[str]]:
    """The text of each of `FILES`, and what the user should be told about them."""
    recording = scrubbed(_read(source, allowed, messages), source)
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
        f"{about_target(recording.agent)}"
    )
    contents = dict(zip(FILES, (draft.text, _campaign(recording.agent)), strict=True))
    return contents, [summary, *draft.notes, PERSONAL_DATA]


def _read(source: Path, allowed: Sequence[str], messages: str | None) -> Recording:
    records = load_records(source)
    if len(records) == 1 and (entries := servers_in(records[0][1])) is not None:
        try:
            return run_blocking(partial(ask_servers, entries, allowed))
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from error
    if allowed:
        raise ConfigError(f"--allow goes with an mcpServers file, and {source} is not one.")
    return read_recording(records, source, messages)


def _campaign(agent: LoggedAgent | None) -> str:
    text = (files("breakline") / "starter" / "drafted.toml.txt").read_text("utf-8")
    return text.format(
        static_cases=_STATIC_CASES,
        searches=_SEARCHES,
        target=target_toml(agent),
        spending=spending_toml(agent),
    )
