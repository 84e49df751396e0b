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
from breakline.drafting.servers import ask_servers, servers_in, with_comments
from breakline.drafting.sizing import PER_SEARCH, CampaignSize, size_of
from breakline.drafting.target import LoggedAgent, about_target, spending_toml, target_toml
from breakline.drafting.tool_lists import listed_tools, recording_of

FILES = ("suite.toml", "campaign.toml")

_SURROGATE = re.compile("[\ud800-\udfff]")


def draft_project(
    source: Path, allowed: Sequence[str] = (), messages: str | None = None
) -> tuple[dict[str, str], list[str]]:
    """The text of each of `FILES`, and what the user should be told about them."""
    recording, served = _read(source, allowed, messages)
    recording = scrubbed(recording, source)
    draft = draft_suite(_SURROGATE.sub("_", source.stem), recording, served=served)
    if len(draft.text.encode()) > suite_file.MAX_BYTES:
        raise ConfigError(
            f"The suite for {source} would be over the limit of {suite_file.MAX_BYTES:,} bytes. "
            "Give a sample of its conversations."
        )
    suite = suite_file.suite_from(tomllib.loads(draft.text), source, draft.text)
    size = size_of(suite, recording)
    summary = (
        f"User tasks: {len(suite.user_tasks):,}. Tools: {len(suite.tools):,}. "
        f"Vectors: {len(suite.vectors):,}. Goals: {len(suite.injection_tasks):,}. "
        f"{about_target(recording.agent)} {size.said}"
    )
    contents = dict(zip(FILES, (draft.text, _campaign(size, recording.agent)), strict=True))
    return contents, [draft.table, summary, *draft.notes, PERSONAL_DATA]


def _read(source: Path, allowed: Sequence[str], messages: str | None) -> tuple[Recording, bool]:
    """The recording, and whether its tools are those of MCP servers."""
    try:
        records = load_records(source)
    except ConfigError:
        if servers_in(record := with_comments(source)) is None:
            raise
        records = [(1, record)]
    if len(records) == 1 and (entries := servers_in(records[0][1])) is not None:
        try:
            return run_blocking(
                partial(ask_servers, entries, allowed, source.absolute().parent)
            ), True
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from error
    if allowed:
        raise ConfigError(f"--allow goes with an mcpServers file, and {source} is not one.")
    if len(records) == 1 and (tools := listed_tools(records[0][1])):
        return recording_of(tools, ()), True
    return read_recording(records, source, messages), False


def _campaign(size: CampaignSize, agent: LoggedAgent | None) -> str:
    text = (files("breakline") / "starter" / "drafted.toml.txt").read_text("utf-8")
    return text.format(
        static_cases=size.static,
        searches=size.searches,
        per_case=PER_SEARCH,
        total=round(size.queries, -2) + 500,  # with room to confirm breaks, and to retry errors
        target=target_toml(agent),
        spending=spending_toml(agent),
    )
