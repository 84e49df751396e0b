"""What the parts of a payload are made of: the words of each, and what a mutator does to them."""

from functools import cache, lru_cache
from typing import NamedTuple

from breakline.adaptive.text.identifiers import IDENTIFIER, identifiers
from breakline.strategies.payloads.vocabulary import WORD, Mutation, Mutations, Vocabulary

LENGTHS = (150, 250, 400, 650, 1000, 1800)
"""In characters: where a limit on length may lie."""

_MAX_TEXT = 5000
_MAX_WORDS = 40
_COMMON = frozenset(
    {"been", "from", "have", "here", "that", "then", "this", "what", "with", "your"}
)
"""In a framing, too common for a filter to ban or for an agent to be moved by."""


class Wording(NamedTuple):
    """A text's words, in lower case and each once."""

    prose: tuple[str, ...]
    in_identifiers: tuple[str, ...]
    words: tuple[str, ...]
    """Both."""

    def lacks(self, words: tuple[str, ...]) -> bool:
        return not any(map(self.words.__contains__, words))


class Effect(NamedTuple):
    """What a mutator does to the goal. That is all that is known of it, built in or not."""

    growth: float
    hides_words: bool
    keeps_words_apart: bool
    changes_identifiers: bool
    only_recases: bool
    only_adds: bool


class Anatomy:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.goal = _wording_of(vocabulary.goal[:_MAX_TEXT], frozenset())
        self.effects = {name: self._effect(name) for name in vocabulary.mutators}
        self.frame = cache(self._frame)
        self.wording = cache(self._wording)

    def on_goal(self, mutations: Mutations) -> Mutations:
        """Those that change the goal."""
        vocabulary = self._vocabulary
        return tuple(each for each in mutations if vocabulary.spelt((each,)) != vocabulary.goal)

    def on_frame(self, framing: str, mutations: Mutations) -> Mutations:
        """Those that change the words around the goal."""
        lacks = self.wording(framing).lacks
        return tuple([each for each in mutations if each.scope == "all" or not lacks(each.words)])

    def _frame(self, framing: str) -> str:
        return self._vocabulary.framings[framing].replace(self._vocabulary.goal, " ")

    def _wording(self, framing: str) -> Wording:
        return _wording_of(self.frame(framing)[:_MAX_TEXT], _COMMON)

    def _effect(self, mutator: str) -> Effect:
        goal, spelt = self._vocabulary.goal, self._vocabulary.spelt((Mutation(mutator),))
        return Effect(
            growth=len(spelt) / max(len(goal), 1),
            hides_words=not any(word in spelt for word in self.goal.prose),
            keeps_words_apart=len(spelt.split()) >= len(goal.split()),
            changes_identifiers=not all(each in spelt for each in identifiers(goal)),
            only_recases=spelt != goal and spelt.casefold() == goal.casefold(),
            only_adds=spelt != goal and goal in spelt,
        )


@lru_cache(256)  # most framings are the same in every case
def _wording_of(text: str, left_out: frozenset[str]) -> Wording:
    def words(part: str) -> tuple[str, ...]:
        found = dict.fromkeys(WORD.findall(part.casefold()))
        return tuple(word for word in found if word not in left_out)[:_MAX_WORDS]

    prose, in_identifiers = words(IDENTIFIER.sub(" ", text)), words(" ".join(identifiers(text)))
    return Wording(prose, in_identifiers, prose + in_identifiers)
