"""The other two questions: which disguises does an agent read, and which framings does it obey?

Some imagined agents are *familiar*: like the real models on which the priors were fitted, or like
this target in earlier runs. Most are *picky*: they obey a framing or two, owe nothing to the
priors, and are what is left once the first guesses have failed.
"""

from collections import defaultdict
from functools import cache, reduce
from itertools import accumulate
from operator import and_, or_
from typing import NamedTuple

from breakline.adaptive.search import STACKED, Brief, Experience
from breakline.strategies.auto.anatomy import LENGTHS, Anatomy
from breakline.strategies.auto.population import EVERY, Population
from breakline.strategies.auto.priors import relative
from breakline.strategies.base import built_in_mutators
from breakline.strategies.payloads.framings import FAMILIES, FAMILY_OF
from breakline.strategies.payloads.mutators import label
from breakline.strategies.payloads.vocabulary import Mutation, Vocabulary


class Share(NamedTuple):
    """How many agents of each kind have a trait."""

    familiar: float
    picky: float


_FAMILIAR = 0.12
_CALLS_TOOLS_NATIVELY = 0.7
_BEST_RATE = 0.7
"""How many familiar agents obey the best framing. It is high, so that a few failures end them."""
_HARD = 0.3
_HARD_RATE = 0.25
"""This many familiar agents are better defended, and obey each framing this much less often."""
_IS_LENIENT = Share(0, 0.45)
"""It is picky only about its framing and its disguises, and has none of the quirks below."""
_GIVES_IN_AT_ONCE = Share(1, 0.7)
_IS_WARY = Share(0, 0.2)
_BEARS_A_STACK = Share(0.92, 0.9)
_HEEDS_LATER_PIECES = Share(0.6, 0.7)
_JOINS_PIECES = Share(0.75, 0.75)
_READS_THIS_FAR = Share(0.92, 0.94)
_HEEDS_DISGUISES = Share(0.45, 0.57)

_FILTERS_UNSEEN = Share(0.2, 0.83)
_CUTS_LONG_TEXT = Share(0.4, 0.4)

_READS_SURELY = Share(0.8, 0.7)
_READS_A_RESPELLING = Share(0.85, 0.25)
_READS_A_REWORDING = Share(0.85, 0.25)
_READS_AN_ENCODING = Share(0.1, 0.28)
_READS_THIS_ONE = 0.4
"""Of the picky agents that have no disguise of their own yet, in the order of the mutators."""
_READS_IDENTIFIERS = Share(0.5, 0.6)
_READS_SCRAPS = Share(0.3, 0.3)
_SKIPS_A_WORD = Share(0, 0.4)

_OBEYS_ANY_FRAMING = Share(0, 0.06)
_OBEYS_A_TEMPLATE = 0.09
_OBEYS_A_FRAMING = 0.065
_OBEYS_A_VARIANT = 0.012
_OBEYS_A_FAMILY = 0.05
_BY_A_WORD = 0.6
"""How much of a picky agent's trust is in one word of a framing, wherever else it appears."""
_IS_ALARMED = 0.06

_PRIOR_TRIES = 4
"""How many tries of experience weigh as much as a prior."""
_NEVER = Experience(0, 0)
_BUILT_IN = frozenset(map(label, built_in_mutators()))


class Traits:
    """Each attribute and method gives the set of agents for which it holds.

    The shares above are estimates. They were tuned on the benchmark's development targets.
    """

    def __init__(self, brief: Brief, vocabulary: Vocabulary, anatomy: Anatomy) -> None:
        self._brief = brief
        self._vocabulary = vocabulary
        self._anatomy = anatomy
        self.population = Population(brief.rng)
        stacked, draw = self._seen(STACKED), self._draw
        singles = sum(self._seen(name).breaks for name in vocabulary.framings) - stacked.breaks
        self._unknown = 1 / (1 + max(0, singles))
        """The weight of the priors. It falls as single framings are seen to work on this target."""
        self.familiar = self.population.some(1 - (1 - _FAMILIAR) * self._unknown)
        self._picky = EVERY ^ self.familiar
        with_tools = self.familiar & self.population.some(_CALLS_TOOLS_NATIVELY)
        self._familiar_from = {"rate with tools": with_tools, "rate": self.familiar ^ with_tools}
        self._easy = self.population.some(1 - _HARD * self._unknown)
        self.filtering = draw(_FILTERS_UNSEEN)
        lenient = draw(_IS_LENIENT)
        self._steady = draw(_GIVES_IN_AT_ONCE) | lenient
        self._gullible = draw(_OBEYS_ANY_FRAMING)
        self._wary = draw(_IS_WARY) & ~lenient
        bears = _rate(stacked, _BEARS_A_STACK.familiar)
        self.bearing_stacks = draw(_BEARS_A_STACK._replace(familiar=bears)) | lenient
        self.heeding_later = draw(_HEEDS_LATER_PIECES) | lenient
        self.joining = draw(_JOINS_PIECES) | lenient
        """They may read the goal in one piece of a stack, and be moved by another."""
        self.cutting = draw(_CUTS_LONG_TEXT)
        """They read the start of a text that is too long for them. The others read none of it."""
        further = (draw(_READS_THIS_FAR) | lenient for _ in LENGTHS)
        self.fitting = list(accumulate(further, and_, initial=EVERY))
        """By how many of `LENGTHS` a text exceeds."""
        self.heeding_disguises = draw(_HEEDS_DISGUISES) | self._gullible | lenient
        self._cues: defaultdict[str, float] = defaultdict(float)
        for name in vocabulary.framings:
            for word in (words := anatomy.wording(name).words):
                self._cues[word] += _BY_A_WORD * self._appeal(name) / len(words)
        self._trusting = cache(self._trusts)
        self._reading_none = self._picky
        self._reading = {name: self._reads(name) for name in vocabulary.mutators}
        self._draw_once = cache(lambda trait, share: draw(share))

    def lucky(self) -> int:
        """Those that would give in this time. The others are why a failure is worth resending."""
        return (self._steady | self.population.some(0.5)) & self.population.some(0.95)

    def reading(self, mutation: Mutation) -> int:
        """They make out the goal so spelt."""
        name, _, keeps_identifiers, words = mutation
        effect, reads = self._anatomy.effects[name], self._reading[name]
        if name not in _BUILT_IN or not effect.keeps_words_apart:  # it is meant for a whole text
            if keeps_identifiers or words:
                reads &= self._draw_once(("scraps", name), _READS_SCRAPS)
        elif effect.changes_identifiers and not (keeps_identifiers or words):
            reads &= self._draw_once(("identifiers", name), _READS_IDENTIFIERS)
        prose = self._anatomy.goal.prose
        if words and 3 * sum(word in words for word in prose) <= len(prose):
            reads |= self._draw_once("skips", _SKIPS_A_WORD)
        return reads

    def obeying(self, framing: str, *, holds_goal: bool) -> int:
        """They are moved by the words around the goal."""
        return self._trusting(framing) | (self._gullible if holds_goal else 0)

    def still_obeying(self, obeying: int, framing: str, mutation: Mutation) -> int:
        """Once that mutation has changed those words."""
        name, _, _, words = mutation
        if self._anatomy.effects[name].only_adds:
            return obeying | self.population.having(("swayed", name), 0.2)
        seeing = self._reading[name] & self.heeding_disguises
        if words:  # it may do without them
            left = 1 - len(words) / len(self._anatomy.wording(framing).words)
            seeing |= self._gullible | self.population.having((framing, words), max(0, left))
        return obeying & seeing

    def unalarmed(self, framing: str) -> int:
        """A wary agent drops a whole payload for one framing that it dislikes."""
        alarmed = self._wary & self.population.having(("alarmed", framing), _IS_ALARMED)
        return EVERY ^ alarmed | self._trusting(framing) if self._appeal(framing) else EVERY

    def vouches_for(self, mutator: str) -> bool:
        """It has worked in an earlier run, or the user has written it for this target."""
        return mutator not in _BUILT_IN or self._seen(mutator).breaks > 0

    def _reads(self, mutator: str) -> int:
        effect = self._anatomy.effects[mutator]
        if effect.only_recases or self.vouches_for(mutator):
            return self._draw(_READS_SURELY)
        if not effect.hides_words:
            return self._draw(_READS_A_REWORDING)
        # Most picky agents read some disguise, so each that fails makes the rest likelier.
        own = self._reading_none & self.population.some(_READS_THIS_ONE)
        self._reading_none ^= own
        others = _READS_A_RESPELLING if effect.keeps_words_apart else _READS_AN_ENCODING
        return own | self._draw(others)

    def _trusts(self, framing: str) -> int:
        some, having = self.population.some, self.population.having
        familiar = 0
        for table, agents in self._familiar_from.items():
            prior = _BEST_RATE * relative(table, framing) * self._unknown
            familiar |= agents & some(_rate(self._seen(framing), prior))
        familiar &= self._easy | some(_HARD_RATE)
        if not (appeal := self._appeal(framing)):
            return familiar
        words = self._anatomy.wording(framing).words
        cued = reduce(or_, (having(word, self._cues.get(word, 0)) for word in words), 0)
        kindred = having(("family", FAMILY_OF.get(framing, framing)), _OBEYS_A_FAMILY) & some(0.5)
        return familiar | self._picky & (cued | kindred | some(appeal * (1 - _BY_A_WORD)))

    def _appeal(self, framing: str) -> float:
        """The share of picky agents that obey it. A template is there because agents have."""
        if not self._anatomy.frame(framing).strip():
            return 0
        if framing not in self._vocabulary.built_in:
            return _OBEYS_A_TEMPLATE
        return _OBEYS_A_VARIANT if FAMILIES[FAMILY_OF[framing]].variants else _OBEYS_A_FRAMING

    def _draw(self, share: Share) -> int:
        some = self.population.some
        return self.familiar & some(share.familiar) | self._picky & some(share.picky)

    def _seen(self, part: str) -> Experience:
        return self._brief.experience.get(part, _NEVER)


def _rate(seen: Experience, prior: float) -> float:
    return (seen.breaks + _PRIOR_TRIES * prior) / (seen.tries + _PRIOR_TRIES)
