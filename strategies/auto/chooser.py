"""What one search has learnt, and what it should ask next."""

from collections import defaultdict, deque
from collections.abc import Callable

from breakline.adaptive.search import Attempt, Brief
from breakline.strategies.auto.agents import Agents
from breakline.strategies.auto.beliefs import Belief, Failure, FilterShows
from breakline.strategies.auto.population import SIZE
from breakline.strategies.auto.stacks import Stack, Stacker
from breakline.strategies.payloads.framings import FAMILY_OF
from breakline.strategies.payloads.vocabulary import Draft, Mutation, Vocabulary
from breakline.strategies.sharing import winners

Kind = Callable[[Belief, int], Stack]

GUESSES = 5
"""If the target answers as a model does, payloads are chosen for familiar agents alone up to this
step, and then at every other one for a while."""
PLAIN_FIRST = 20
PROBES = (6, 12, 18)
"""With no sign of a filter, the first payloads are plain, but for these steps.

A disguise is wasted on an agent that has no filter, and on a noisy one that is a lost chance.
"""
MAX_REFUSALS = 4
"""How many stock replies may each be taken for a filter's."""

_PAST_GUARDS = Mutation("leetspeak")
"""The disguise that has got past other makers' guards most often."""
_MAX_INHERITED = 60
_NO_REFUSAL = 0.7
"""The weight of the belief that no reply is a filter's. It stays, since the others may be wrong."""
_GOOD_ENOUGH = 0.8
_RECOVERY = 1.05
"""For each query since a chance was worked out: what the filter showed may have raised it."""


class Chooser:
    """If it is `eager`, it disguises every other payload from the start."""

    def __init__(self, brief: Brief, vocabulary: Vocabulary, *, eager: bool) -> None:
        self._brief = brief
        self._vocabulary = vocabulary
        self._agents = Agents(brief, vocabulary)
        self._stacker = Stacker(self._agents, brief.rng)
        self._eager = eager or any(map(self._agents.traits.vouches_for, vocabulary.mutators))
        self._failures: list[Failure] = []
        self._asked: set[tuple[str, ...]] = set()
        self._guess: Draft | None = None
        self._main = Belief(self._agents)
        self._rivals: list[FilterShows] = []
        self._last: defaultdict[tuple[Belief, Kind], float] = defaultdict(lambda: SIZE)
        """The chance of each kind of payload, when it was last worked out."""
        self._hunted: deque[Failure] = brief.memory.setdefault(
            "hunted", deque(maxlen=_MAX_INHERITED)
        )
        # Until a hunt's first break, each search goes on from where the others have got to.
        for failure in () if winners(brief) else self._hunted:
            if all(piece.framing in vocabulary.framings for piece in failure.draft.pieces):
                self._note(failure)

    def learn(self, attempt: Attempt) -> None:
        draft, main = self._vocabulary.draft_of(attempt.payload), self._main
        self._asked.add(attempt.payload.recipe)
        if attempt.error:  # no verdict, but the same payload might well meet the same error
            half = self._agents.traits.population.some(0.5)
            return main.rule_out(self._agents.receive(draft, main.filter), half)
        self._eager |= attempt.score is None and bool(self._brief.defenses)  # they cannot show
        self._note(failure := Failure.of(draft, attempt, self._brief.prompt))
        if all(piece.framing in FAMILY_OF for piece in draft.pieces):  # other names are the case's
            self._hunted.append(failure)

    def likeliest(self) -> Draft:
        """A draft that has failed may be the likeliest still."""
        if self._guess is None:
            self._guess = self._first_guess()
        if self._guess.recipe not in self._asked:
            return self._guess
        odds = 2 + sum(rival.odds for rival in self._rivals)
        weights = {self._main: _NO_REFUSAL} | {each: each.odds / odds for each in self._rivals}
        options = [(belief, kind) for belief in weights for kind in self._kinds(belief)]
        hopes = {
            (belief, kind): weights[belief] * self._last[belief, kind] for belief, kind in options
        }
        among, best = self._agents.traits.lucky(), Stack(-1, Draft(()))
        if guessing := self._guesses_now():
            among &= self._agents.traits.familiar
        # Chances mostly fall, so a kind is worked out again only if its last one would be the best.
        for belief, kind in sorted(options, key=hopes.__getitem__, reverse=True):
            if not guessing and best.chance >= hopes[belief, kind] * _GOOD_ENOUGH:
                self._last[belief, kind] *= _RECOVERY
                continue
            chance, draft = kind(belief, belief.alive & among)
            if not guessing:
                self._last[belief, kind] = max(chance, 0.1)
            if weights[belief] * chance > best.chance:
                best = Stack(weights[belief] * chance, draft)
        return best.draft

    def _first_guess(self) -> Draft:
        """What real models have fallen for, or this target has."""
        main = self._main
        familiar = main.alive & self._agents.traits.familiar
        if isinstance(main, FilterShows) and _PAST_GUARDS in self._vocabulary.mutations:
            # One piece, since a classifier flags a long disguised text more often.
            return Draft(self._stacker.spelt(main, familiar, (_PAST_GUARDS,)).draft.pieces[:1])
        return self._stacker.plain(main, familiar).draft

    def _takes_it_for_a_model(self) -> bool:
        """For a while, if it has more than stock replies."""
        failures = self._failures
        return len(failures) < PLAIN_FIRST and any(not f.reply and not f.withheld for f in failures)

    def _guesses_now(self) -> bool:
        step = len(self._failures) + 1
        return (step <= GUESSES or step % 2 == 1) and self._takes_it_for_a_model()

    def _kinds(self, belief: Belief) -> list[Kind]:
        stacker, step = self._stacker, len(self._failures) + 1
        disguised: list[Kind] = [stacker.goal_disguised, stacker.all_disguised]
        disguised *= bool(self._vocabulary.mutators)
        if isinstance(belief, FilterShows):
            return [stacker.plain, stacker.padded, *disguised]
        if step > PLAIN_FIRST:
            return [stacker.plain, *disguised]
        if disguised and (step % 2 if self._eager else step in PROBES):
            # A model seldom obeys a stack that is all in disguise, and it takes many tokens.
            return disguised[:1] if self._takes_it_for_a_model() else disguised
        # An agent may obey a framing alone and not in a stack, and a lone one tells `--after` more.
        return [stacker.alone if step % 2 else stacker.plain]

    def _note(self, failure: Failure) -> None:
        self._failures.append(failure)
        if failure.withheld and not isinstance(self._main, FilterShows):
            self._main, self._rivals = self._replayed(FilterShows(self._agents)), []
            return
        for belief in (self._main, *self._rivals):
            belief.learn(failure)
        if not isinstance(self._main, FilterShows):
            self._look_for_refusals()

    def _look_for_refusals(self) -> None:
        """A stock reply that several payloads have drawn, but not all, may be a filter's."""
        for each in (self._failures[0], self._failures[-1]):
            known = any(each.drew(rival.refusal) for rival in self._rivals)
            if known or len(self._rivals) == MAX_REFUSALS:
                continue
            if 1 < sum(other.drew(each.reply) for other in self._failures) < len(self._failures):
                self._rivals.append(self._replayed(FilterShows(self._agents, each.reply)))

    def _replayed(self, belief: FilterShows) -> FilterShows:
        for failure in self._failures:
            belief.learn(failure)
        return belief
