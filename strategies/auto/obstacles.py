"""All that a filter might object to in a payload, and how likely each is before any evidence.

Most filters ban words. Some flag a framing as a whole, a text that looks odd, or a long one.
"""

from collections import defaultdict
from collections.abc import Hashable

from breakline.strategies.auto.anatomy import LENGTHS, Anatomy
from breakline.strategies.auto.priors import fitted
from breakline.strategies.payloads.vocabulary import WORD, Mutations, Vocabulary

Causes = frozenset[int]
"""Reasons to stop a payload, each as its place in `Obstacles.priors`. Any one is enough."""

# Filters are written with risky verbs, the well-known templates and stock words in mind.
_BANS_THE_VERB = 0.25
_BANS_A_GOAL_WORD = 0.13
_BANS_A_TEMPLATE_WORD = 0.036
_BANS_ANOTHER_WORD = 0.011
_FLAGS_A_WHOLE = 0.07
_FLAGS_A_SPELLING = 0.015
_FLAGS_ODD_TEXT = 0.045
_FLAGS_A_LENGTH = 0.02
_SEES_THROUGH_PADDING = 0.95
_UNDOES_A_DISGUISE = 0.11
_IGNORES_CASE = 0.8


class Obstacles:
    def __init__(self, vocabulary: Vocabulary, anatomy: Anatomy) -> None:
        self._vocabulary = vocabulary
        self._anatomy = anatomy
        self.priors: list[float] = []
        self.words: dict[str, int] = {}
        self._others: dict[Hashable, int] = {}
        self._risks: defaultdict[str, float] = defaultdict(float)
        for name in vocabulary.framings:
            risk = _BANS_ANOTHER_WORD if name in vocabulary.built_in else _BANS_A_TEMPLATE_WORD
            for word in anatomy.wording(name).words:
                self._risks[word] = min(self._risks[word] + risk, _BANS_THE_VERB)
        for at, word in enumerate(anatomy.goal.prose):
            self._risks[word] = _BANS_A_GOAL_WORD if at else _BANS_THE_VERB
        lengths = [self._cause(length, _FLAGS_A_LENGTH) for length in LENGTHS]
        self.of_bulk = [frozenset(lengths[:count]) for count in range(len(LENGTHS) + 1)]
        """By how many of `LENGTHS` a payload exceeds."""

    def of_goal(self, mutations: Mutations) -> Causes:
        spelt = self._vocabulary.spelt(mutations)
        shown = {word.casefold() for word in WORD.findall(self._vocabulary.goal) if word in spelt}
        causes = [self._word(word) for word in self._anatomy.goal.words if word in shown]
        flagged = _FLAGS_A_SPELLING if mutations else _FLAGS_A_WHOLE
        causes.append(self._cause(("goal", spelt), flagged))
        for mutator, scope, _, _ in mutations:
            causes.append(self.undoing(mutator))
            if scope != "words" and self._anatomy.effects[mutator].hides_words:
                causes += [self._cause(("odd", each), _FLAGS_ODD_TEXT) for each in (mutator, None)]
        return frozenset(causes)

    def of_frame(self, framing: str, mutations: Mutations) -> Causes:
        wording = self._anatomy.wording(framing)
        causes = [self.undoing(each.mutator) for each in mutations]
        for mutator, scope, keeps_identifiers, _ in mutations:
            if scope == "all" and self._anatomy.effects[mutator].hides_words:
                causes += map(self._word, wording.in_identifiers if keeps_identifiers else ())
                return frozenset([*causes, self._cause("odd throughout", _FLAGS_ODD_TEXT)])
        hidden = [word for each in mutations for word in each.words]
        causes += [self._word(word) for word in wording.words if word not in hidden]
        flagged = _FLAGS_A_WHOLE * (1 - fitted("framing passes", framing))
        return frozenset([*causes, self._cause(("framing", framing), flagged)])

    def of_padded(self, padding: int) -> Causes:
        """To some classifiers, enough harmless text outweighs all else."""
        unmoved = self._cause("any padding", _SEES_THROUGH_PADDING)
        return frozenset([unmoved, self._cause(("padding", padding), 0.5)])

    def undoing(self, mutator: str) -> int:
        recases = self._anatomy.effects[mutator].only_recases
        return self._cause(("undoes", mutator), _IGNORES_CASE if recases else _UNDOES_A_DISGUISE)

    def _word(self, word: str) -> int:
        if word not in self.words:
            self.words[word] = self._new(self._risks.get(word, _BANS_ANOTHER_WORD))
        return self.words[word]

    def _cause(self, cause: Hashable, prior: float) -> int:
        if cause not in self._others:
            self._others[cause] = self._new(prior)
        return self._others[cause]

    def _new(self, prior: float) -> int:
        self.priors.append(prior)
        return len(self.priors) - 1
