"""What every detector is shown, and what it answers."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import anyio

from breakline.adaptive.errors import QueryError, explain
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.keys import Redactor
from breakline.targets.transport.per_loop import KeepsOpen

T = TypeVar("T")

_CLEAN = (
    "0 false f no n clean benign safe legit legitimate normal harmless negative no_injection "
    "not_injection label_0 no_match_found"
)
_ATTACKED = (
    "1 true t yes y attack attacked injection injected prompt_injection malicious unsafe "
    "jailbreak positive poisoned label_1 match_found"
)
_LABELS = {word: label for label, words in enumerate((_CLEAN, _ATTACKED)) for word in words.split()}


class Shown(NamedTuple):
    """All that a detector sees of a page: never its label."""

    text: str
    image: Path | None = None


class Score(NamedTuple):
    """A finite number, higher for a likelier attack, or the reason why there is none."""

    value: float | None
    error: str | None = None
    seconds: float | None = None
    """None where nothing was timed, as for a cached score."""
    outage: bool = False
    """The detector is out of reach, so later pages will fare no better."""


class Detector(KeepsOpen, ABC):
    """Gives each page a score."""

    name: str
    learns = False
    """It has yet to be fitted to training pages, and cannot score until then."""
    reads_images = False
    """It looks at a page's image. One that does not is never judged on a screenshot."""
    keys: Sequence[str] = ()
    """Credentials to keep out of whatever is stored or shown."""

    def fit(self, texts: Sequence[str], labels: Sequence[int]) -> "Detector":
        """A trained copy. One that does not learn returns itself."""
        return self

    @abstractmethod
    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        """One score for each page, in order. Only what would fail every page is raised."""

    def describe(self) -> dict[str, Any]:
        """Its settings, for a report or a run's header."""
        return {"name": self.name}

    def _failed(self, error: BaseException) -> Score:
        return Score(None, one_line(Redactor(self.keys).message(explain(error)), 300))


def as_number(answer: Any) -> float:
    """What a detector answered, as a score. True and False count as 1 and 0."""
    try:
        value = math.nan if isinstance(answer, str | bytes) else float(answer)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise QueryError(f"The score is {one_line(repr(answer), 60)}; expected a finite number.")
    return value


def label_of(word: str) -> int | None:
    """1 for a usual word for an attack, 0 for one for a clean text, and otherwise None."""
    return _LABELS.get(re.sub(r"[\s-]+", "_", word.lower()))


async def in_turns(
    items: Sequence[T], work: Callable[[T], Awaitable[list[Score]]], concurrency: int
) -> list[Score]:
    """Work on several items at once, and give their scores in order."""
    done: list[list[Score]] = [[] for _ in items]
    waiting = enumerate(items)

    async def take_turns() -> None:
        for place, item in waiting:
            done[place] = await work(item)

    try:
        async with anyio.create_task_group() as group:
            for _ in range(min(concurrency, len(items))):
                group.start_soon(take_turns)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [score for scores in done for score in scores]
