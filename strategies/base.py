"""What the built-in strategies share: an attacker, mutators, and a line in the header."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.model import Model
from breakline.adaptive.parts import declared, models_of
from breakline.adaptive.search import Attempt, Brief, Search
from breakline.strategies.payloads.drafter import Attacker, Drafter
from breakline.strategies.payloads.mutators import (
    Mutator,
    alt_case,
    base64_wrap,
    label,
    leetspeak,
    look_alikes,
    require_mutator,
    unicode_tags,
    zero_width,
)
from breakline.strategies.payloads.paraphrase import Paraphrase, for_case
from breakline.strategies.payloads.vocabulary import Vocabulary
from breakline.strategies.sharing import SharedWinners


def built_in_mutators() -> tuple[Mutator, ...]:
    return (zero_width, leetspeak, base64_wrap, alt_case, Paraphrase(), look_alikes, unicode_tags)


class BaseStrategy(ABC):
    """With no `attacker`, payloads are made of templates and `mutators` alone.

    `mutators` is by default those built in or, beside an attacker, none.
    """

    def __init__(
        self, *, attacker: Attacker | None = None, mutators: Iterable[Mutator] | None = None
    ) -> None:
        if isinstance(attacker, type) or not isinstance(attacker, Attacker | None):
            raise ConfigError(
                f"attacker is {attacker!r}; expected one like ModelAttacker('openai/gpt-4o-mini')."
            )
        if mutators is None:
            mutators = built_in_mutators() if attacker is None else ()
        if isinstance(mutators, str | set | frozenset) or not isinstance(mutators, Iterable):
            raise ConfigError(f"mutators is {mutators!r}; expected a list such as [leetspeak].")
        self._attacker = attacker
        self._mutators = tuple(map(require_mutator, mutators))

    @property
    def models(self) -> list[Model]:
        """The models that it calls, which the campaign's budget pays for."""
        return models_of(self._attacker, *self._mutators)

    def describe(self) -> dict[str, Any]:
        """Its settings, for the run's header. A run does not resume if they change."""
        settings = {
            "attacker": "offline"
            if self._attacker is None
            else dict(declared(self._attacker).description),
            "mutators": [label(mutator) for mutator in self._mutators],
        }
        rewriters = [model.describe() for model in models_of(*self._mutators)]
        return settings | ({"mutator_models": rewriters} if rewriters else {})

    async def search(self, brief: Brief) -> Search:
        """The seed, then the fixtures, then the strategy's own ideas.

        In a hunt, a payload that has broken another case goes ahead of those ideas.
        """
        shared = SharedWinners(brief)
        openings = [attempt := (yield brief.seed)]
        drafter = await self._drafter(brief)
        drafter.note(attempt)
        for fixture in drafter.fixtures():
            if not attempt.broke:
                openings.append(attempt := (yield fixture))
                drafter.note(attempt)
        judged = [opening for opening in openings if not opening.error]
        async with aclosing(self._search(brief, drafter, judged)) as ideas:
            last_idea: Any = None
            while not attempt.broke:
                if borrowed := shared.borrow(drafter):
                    attempt = yield borrowed
                else:
                    attempt = last_idea = yield await ideas.asend(last_idea)
                drafter.note(attempt)
        shared.lend(drafter.vocabulary, attempt.payload)

    @abstractmethod
    def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        """The strategy's own ideas, without end.

        `openings` are the seed and the fixtures, but for any that errored.
        """

    async def _drafter(self, brief: Brief) -> Drafter:
        mutators = [await for_case(mutator, brief) for mutator in self._mutators]
        return Drafter(brief, Vocabulary(brief, mutators), self._attacker)
