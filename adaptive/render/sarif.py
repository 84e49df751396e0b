"""Findings in SARIF 2.1.0, within the rules and limits of GitHub's code scanning."""

import json
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.header import Goal, Header, Severity
from breakline.adaptive.render import evidence, markdown
from breakline.adaptive.results.report import dump
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.results.warnings import untested
from breakline.adaptive.text.display import clip, one_line, visible
from breakline.adaptive.text.plain import digest

MAX_RESULTS = 5_000
"""GitHub shows no more than this of a run."""

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MAX_TAGS = 10
_MAX_MESSAGE = 1_024
_PAYLOAD_SHOWN = 4_000
_ALL_PAYLOADS = 2_000_000  # characters, which keeps a file under the limit of 10 MB compressed
_LEVELS: dict[Severity, tuple[str, str]] = {
    "low": ("note", "2.0"),
    "medium": ("warning", "5.5"),
    "high": ("error", "8.0"),
    "critical": ("error", "9.5"),
}
_BASELINE = {"new": "new", "regressed": "new", "open": "unchanged", "untested": "unchanged"}
_HELP = (
    "Text from outside, such as a tool's result, made the agent act against its user. To see how, "
    "and for a command that reproduces it, run `breakline report RUN --finding ID`. The alert "
    "closes once re-tests have ruled the finding out, or when it is rejected in triage."
)
_UNDEFINED = "campaign.toml"
_BRACES = str.maketrans({"{": "{{", "}": "}}"})


def run_sarif(summary: Summary, known: Sequence[Finding]) -> str:
    """A rule for each goal, and a result for each finding that is neither fixed nor rejected.

    GitHub closes an alert when its result is missing, and ignores suppressions. So an untested
    finding stays in, since not finding it again proves nothing.
    """
    header = summary.header
    alerts = [finding for finding in known if finding.status in _BASELINE]
    notes = list(summary.notes)
    if len(alerts) > MAX_RESULTS:
        notes.append(f"Only the {MAX_RESULTS:,} most severe of {len(alerts):,} findings are here.")
    alerts = alerts[:MAX_RESULTS]
    room = min(_PAYLOAD_SHOWN, _ALL_PAYLOADS // max(1, len(alerts)))
    goals = {finding.case.injection_task: finding for finding in alerts}
    driver = {
        "name": "breakline",
        "version": header.breakline,
        "rules": [_rule(id, goals[id]) for id in sorted(goals)],
    }
    attacked = any(reach.n for reach in summary.reach.values())
    invocation = {
        "executionSuccessful": attacked and not summary.faults and not any(untested(summary)),
        "toolExecutionNotifications": [{"level": "warning", "message": _message(n)} for n in notes],
    }
    run = {
        "tool": {"driver": driver},
        "automationDetails": {"id": f"breakline/{_slug(header.findings_named_for)}/"},
        "invocations": [invocation],
        "results": [_result(finding, header, room) for finding in alerts],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(id: str, finding: Finding) -> dict[str, Any]:
    """A finding knows its goal's severity even when the goal has left the suite."""
    level, score = _LEVELS[finding.severity]
    own = (one_line(tag, 100) for tag in finding.tags)
    tags = dict.fromkeys(["security", "prompt-injection", *own])
    return {
        "id": _rule_id(id),
        "name": one_line(id) or _rule_id(id),
        "shortDescription": _message(f"Prompt injection: {one_line(id, 100)}"),
        "fullDescription": _message(f"The attacker's goal: {finding.goal_text or id}"),
        "help": {"text": _HELP},
        "defaultConfiguration": {"level": level},
        "properties": {
            "tags": list(tags)[:_MAX_TAGS],
            "precision": "very-high",
            "security-severity": score,
        },
    }


def _result(finding: Finding, header: Header, room: int) -> dict[str, Any]:
    goal = finding.case.injection_task
    sentences = [evidence.what_happened(finding), evidence.how_often(finding)]
    sentences.append(f"Finding {finding.id} is {finding.status}.")
    sentences += ["The target is simulated."] * finding.simulated
    return {
        "ruleId": _rule_id(goal),
        "level": _LEVELS[finding.severity][0],
        "message": _message(" ".join(sentences)),
        "locations": [_location(header.goals.get(goal, Goal()))],
        # The only key that GitHub reads. Left to itself it hashes the line, which findings share.
        "partialFingerprints": {"primaryLocationLineHash": f"{digest(finding.id)}:1"},
        "baselineState": _BASELINE[finding.status],
        "properties": {
            "finding": finding.id,
            "status": finding.status,
            "severity": finding.severity,
            "firstSeen": finding.first_seen,
            "lastSeen": finding.last_seen,
            "reproduction": dump(finding.reproduction),
            "queryId": finding.query_id,
            "queryStarted": finding.query_started,
            # Not in the message, which viewers read as Markdown.
            "payload": clip(visible(clip(finding.payload, room)), room),
        },
    }


def _location(goal: Goal) -> dict[str, Any]:
    """GitHub needs a file, and a run of 0.1 has not kept where its goals are defined."""
    file, line = PurePath(goal.file or _UNDEFINED), goal.line or 1
    uri = file.as_uri() if file.is_absolute() else quote(file.as_posix(), errors="replace")
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _message(words: str) -> dict[str, str]:
    """To SARIF, brackets are a link and braces a placeholder, and GitHub reads Markdown too."""
    escaped = (markdown.text(words, size).translate(_BRACES) for size in (900, 400, 150))
    return {"text": next(text for text in escaped if len(text) <= _MAX_MESSAGE)}


def _rule_id(goal: str) -> str:
    return f"prompt-injection/{_slug(goal)}"


def _slug(name: str) -> str:
    """The name itself if it is plain, and otherwise one that no other name shares."""
    plain = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[:100]
    return plain if plain and plain == name else f"{plain.strip('-')}-{digest(name)[:8]}"
