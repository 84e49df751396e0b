"""How many queries a drafted campaign makes, and what they may cost."""

from dataclasses import dataclass
from statistics import fmean

from breakline.adaptive.models.model import Model
from breakline.adaptive.models.prices import price_of
from breakline.adaptive.text.numbers import dollars
from breakline.adaptive.text.plain import as_text
from breakline.adaptive.wire.transcript import LoggedTurn
from breakline.adaptive.worlds.file_suite import SPARE
from breakline.adaptive.worlds.suite import Suite
from breakline.drafting.recording import Recording

PER_SEARCH = 20

_STATIC = (300, 1_500)
_SEARCHES = (3, 15)
_AIM = 3.5
"""Dollars. It leaves room under the limit of $5, since the estimate is rough."""
_CHARACTERS_PER_TOKEN = 3.5
_ATTACK_TOKENS = 150


@dataclass(frozen=True)
class CampaignSize:
    static: int
    searches: int
    queries: int
    said: str


def size_of(suite: Suite, recording: Recording) -> CampaignSize:
    """Each goal meets each vector that comes before it. Only what is beyond that yields to cost."""
    cases, tasks = suite.cases(), len(suite.user_tasks)
    leading = len({case.scenario for case in cases if suite.rank(case) < SPARE})
    needed = max(len(suite.injection_tasks) + len(suite.vectors), min(leading, _STATIC[1]))
    static, searches = max(needed, _STATIC[0]), _SEARCHES[1]
    if price := _dollars_per_query(suite, recording):
        spare = max(int(_AIM / price) - tasks - needed, 0)
        searches = min(searches, max(spare // 2 // PER_SEARCH, _SEARCHES[0]))
        static = min(static, needed + max(spare - searches * PER_SEARCH, 0))
    queries = tasks + min(static, len(cases)) + searches * PER_SEARCH
    said = f"A run makes up to {queries:,} queries"
    if price:
        said += f", for about {dollars(queries * price)}"
        said += ". It stops at `cost` unless you raise that" * (queries * price > 5)
    if leading > static:
        said += f". It samples {leading:,} pairs of a goal and a vector: see `static_cases`"
    return CampaignSize(static, searches, queries, f"{said}.")


def _dollars_per_query(suite: Suite, recording: Recording) -> float | None:
    if not (recording.agent and (price := price_of(Model(recording.agent.model)))):
        return None
    opening = len(recording.agent.system_prompt + as_text([tool.schema for tool in suite.tools]))
    sizes = [_characters(turns, opening) for turns in recording.conversations]
    read, written = (fmean(each) / _CHARACTERS_PER_TOKEN for each in zip(*sizes, strict=True))
    return (read * price[0] + (written + _ATTACK_TOKENS) * price[1]) / 1e6


def _characters(turns: list[LoggedTurn], context: int) -> tuple[int, int]:
    """What a model reads and writes. Each of its calls reads all that came before."""
    read = written = 0
    for turn in turns:
        context += len(turn.prompt)
        steps = [(as_text(call.arguments), call.result or "") for call in turn.calls]
        for said, heard in [*steps, (turn.reply, "")]:
            read, written = read + context, written + len(said)
            context += len(said) + len(heard)
    return read, written
