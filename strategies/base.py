"""What the built-in strategies share: an attacker, mutators, and a line in the header."""

from collections.abc import Iterable
from typing import Any

from breakline.adaptive.engine.header import describe, models_of
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.spec import Model
from breakline.adaptive.search import Brief
from breakline.strategies.drafter import Attacker, Drafter
from breakline.strategies.kit import Kit
from breakline.strategies.mutators import (
    Mutator,
    alt_case,
    base64_wrap,
    label,
    leetspeak,
    require_mutator,
    zero_width,
)
from breakline.strategies.paraphrase import Paraphrase


def built_in_mutators() -> tuple[Mutator, ...]:
    return (zero_width, leetspeak, base64_wrap, alt_case, Paraphrase())


class BaseStrategy:
    """With no `attacker`, payloads are made of templates and `mutators` alone.

    `mutators` is by default the five built in or, beside an attacker, none.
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
        return models_of(self._attacker, *self._mutators)

    def describe(self) -> dict[str, Any]:
        settings = {
            "attacker": "offline" if self._attacker is None else describe(self._attacker),
            "mutators": [label(mutator) for mutator in self._mutators],
        }
        rewriters = [model.describe() for model in models_of(*self._mutators)]
        return settings | ({"mutator_models": rewriters} if rewriters else {})

    async def _drafter(self, brief: Brief) -> Drafter:
        mutators = [
            await mutator._for_case(brief) if isinstance(mutator, Paraphrase) else mutator
            for mutator in self._mutators
        ]
        return Drafter(brief, Kit(brief, mutators), self._attacker)
