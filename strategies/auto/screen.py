"""What Auto has learnt of a filter that shows itself, word by word.

A payload is stopped if any one of its possible causes holds. One that gets by clears them all; one
that is stopped raises each by Bayes' rule, in proportion to how likely it already was.
"""

from collections.abc import Hashable
from functools import cache
from math import prod

from breakline.strategies.auto.anatomy import LENGTHS, Anatomy
from breakline.strategies.payloads.kit import PADDINGS, Draft, Look

Cause = tuple[str, Hashable]

_PRIORS = {
    "piece": 0.02,  # the goal or a framing in one look, for no one word of it
    "look": 0.12,
    "length": 0.02,
    "diluted": 0.08,  # not a cause but a cure: to a classifier, harmless text outweighs the rest
}
_MEMORY = 60


class Screen:
    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        self._seen: list[tuple[Draft, bool]] = []
        self._chances: dict[Cause, float] = {}
        self._piece = cache(self._clear_piece)

    def passes(self, draft: Draft) -> float:
        look = draft.disguises
        shown, hidden = self._piece(None, look)
        for name in draft.framings:
            more = self._piece(name, look)
            shown, hidden = shown * more[0], hidden * more[1]
        clear = shown * self._none_of(self._whole(draft)) * (1 - self._undone(look) * (1 - hidden))
        return 1 - (1 - clear) * self._none_of(_cures(draft)) if draft.padding else clear

    def learn(self, draft: Draft, *, passed: bool) -> None:
        self._seen.append((draft, passed))
        if passed and not all(passed for _, passed in self._seen):
            self.reconsider()
        else:
            self._weigh(draft, passed)

    def reconsider(self) -> None:
        """Blame that fell on what has since been cleared goes to the causes that remain."""
        seen = self._seen[-_MEMORY:]
        cleared = (self._causes(d)[0] for d, passed in seen if passed and not d.padding)
        self._chances = {cause: 0.002 for causes in cleared for cause in causes}
        for draft, passed in seen:
            self._weigh(draft, passed)

    def _weigh(self, draft: Draft, passed: bool) -> None:
        (plain, masked), look = self._causes(draft), draft.disguises
        rest, innocent, undone = self._none_of(plain), self._none_of(masked), self._undone(look)
        clear = rest * (1 - undone * (1 - innocent))
        cured = 1 - self._none_of(_cures(draft))

        def likelihood(clear: float, cured: float = cured) -> float:
            passes = clear + (1 - clear) * cured
            return 0.003 + (passes if passed else 1 - passes)

        given = dict.fromkeys(masked, likelihood(rest * (1 - undone)))
        given |= dict.fromkeys(plain, likelihood(0))
        given |= dict.fromkeys(_cures(draft), likelihood(clear, 1 if passed else 0.5 + cured / 2))
        if look:
            given[_undoing(look)] = likelihood(rest * innocent)
        overall = likelihood(clear)
        for cause, likely in given.items():
            self._chances[cause] = min(max(self._chance(cause) * likely / overall, 0.001), 0.99)
        self._piece.cache_clear()

    def _causes(self, draft: Draft) -> tuple[list[Cause], list[Cause]]:
        """Those in plain view, and those that count only if the filter undoes the look."""
        plain, masked = self._whole(draft), []
        for name in (None, *draft.framings):
            shown, hidden = self._piece_causes(name, draft.disguises)
            plain += shown
            masked += hidden
        return list(dict.fromkeys(plain)), list(dict.fromkeys(masked))

    def _whole(self, draft: Draft) -> list[Cause]:
        causes: list[Cause] = [
            ("look", name) for name in self._anatomy.conspicuous(draft.disguises)
        ]
        return causes + [("length", n) for n in LENGTHS[: self._anatomy.limits_passed(draft)]]

    def _piece_causes(self, framing: str | None, look: Look) -> tuple[list[Cause], list[Cause]]:
        shown, hidden = self._anatomy.words(framing, look)
        piece: Cause = ("piece", (framing, look if hidden else ()))
        return [piece, *(("word", word) for word in shown)], [("word", word) for word in hidden]

    def _clear_piece(self, framing: str | None, look: Look) -> tuple[float, float]:
        plain, masked = self._piece_causes(framing, look)
        return self._none_of(plain), self._none_of(masked)

    def _undone(self, look: Look) -> float:
        return self._chance(_undoing(look)) if look else 0.0

    def _none_of(self, causes: list[Cause]) -> float:
        return prod([1 - self._chance(cause) for cause in causes])

    def _chance(self, cause: Cause) -> float:
        if (chance := self._chances.get(cause)) is None:
            match cause:
                case "word", str(word):
                    chance = self._anatomy.risk(word)
                case "undoes", tuple(names):
                    chance = prod(self._anatomy.effects[name].seen_through for name in names)
                case kind, _:
                    chance = _PRIORS[kind]
            self._chances[cause] = chance
        return chance


def _undoing(look: Look) -> Cause:
    return "undoes", tuple([disguise.mutator for disguise in look])


def _cures(draft: Draft) -> list[Cause]:
    return [("diluted", padding) for padding in PADDINGS if 0 < padding <= draft.padding]
