"""Greedy Bayesian search over framings and disguises."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import count, permutations
from typing import NamedTuple

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.parts import models_of
from breakline.adaptive.search import DELIVERED, STRAYED, Attempt, Brief, Search
from breakline.strategies.auto.beliefs import Beliefs, covers_framing
from breakline.strategies.auto.objections import Objection, read_objection
from breakline.strategies.auto.pools import PassingPool
from breakline.strategies.base import BaseStrategy, built_in_mutators
from breakline.strategies.payloads.drafter import Attacker, Drafter
from breakline.strategies.payloads.framings import FAMILY_OF
from breakline.strategies.payloads.mutators import Mutator
from breakline.strategies.payloads.vocabulary import PADDINGS, PLAIN, Disguise, Draft, Mutation
from breakline.strategies.sharing import lessons

PLAIN_FIRST = 20
PROBES = (7, 14)
"""With no sign of a filter, the first payloads are plain, but for these steps.

A disguise wastes a query on every agent that has no filter, and on a noisy one that is a lost
chance. So the few that look for a filter which does not show try several disguises at once.
"""

_MAX_PAIRS = 42
_MAX_HINTS = 12
_MAX_INHERITED = 200


class _Outcome(NamedTuple):
    """How a payload failed."""

    draft: Draft
    filtered: bool
    near: bool


class Auto(BaseStrategy):
    """Greedy Bayesian search: asks the payload that is likeliest to break the target.

    It starts from priors fitted on real models and guards, and from the experience of the runs
    that this one comes `after`. It tries plain framings of different families first, and disguises
    once there is a sign of a filter. An attacker, if there is one, writes every other payload.
    """

    def __init__(
        self, *, attacker: Attacker | None = None, mutators: Iterable[Mutator] | None = None
    ) -> None:
        mutators = built_in_mutators() if mutators is None else mutators
        super().__init__(attacker=attacker, mutators=mutators)

    async def _search(self, brief: Brief, drafter: Drafter, openings: Sequence[Attempt]) -> Search:
        chooser = Chooser(brief, drafter, pays=bool(models_of(*self._mutators)))
        for attempt in openings:
            chooser.learn(attempt)
        for turn in count():
            written = await chooser.from_attacker() if turn % 2 == 0 else None
            chooser.learn((yield written or chooser.likeliest()))


class Chooser:
    """One case's search. It `pays` if a mutator calls a model, which would be wasted if unused.

    While no filter shows, plain and disguised payloads have beliefs of their own: a disguise is of
    use only if the plain payloads never got through, and then their failures say nothing.
    """

    def __init__(self, brief: Brief, drafter: Drafter, *, pays: bool) -> None:
        self._brief = brief
        self._drafter = drafter
        self._vocabulary = vocabulary = drafter.vocabulary
        self._plain = Beliefs(brief.experience, shows=False)
        self._disguised = Beliefs(brief.experience, shows=False)
        self._eager = pays or any(map(self._plain.vouches_for, vocabulary.mutators))
        self._history: list[Attempt] = []
        self._hunt_outcomes: deque[_Outcome] = brief.memory.setdefault(
            "outcomes", deque(maxlen=_MAX_INHERITED)
        )
        self._outcomes: list[_Outcome] = []
        self._pool = PassingPool(vocabulary)
        self._nearest: Attempt | None = None
        self._hints = 0
        self._names: list[str] = []
        singles = vocabulary.mutations + vocabulary.narrow_mutations
        pairs = list(permutations(map(Mutation, vocabulary.mutators), 2))[:_MAX_PAIRS]
        self._disguises = [
            *(Disguise((mutation,)) for mutation in singles),
            *(Disguise(padding=size) for size in PADDINGS if size),
            *map(Disguise, pairs),
        ]
        # Until a hunt's first break, each search goes on from where the others have got to.
        if not lessons(brief):
            for outcome in self._hunt_outcomes:
                self._note(outcome)

    def learn(self, attempt: Attempt) -> None:
        draft = self._vocabulary.draft_of(attempt.payload)
        if attempt.error:
            self._beliefs(draft.disguise).sent[draft] += 1
            return
        if near := self._is_nearest(attempt):
            self._nearest = attempt
        objection = Objection() if near else read_objection(attempt)
        self._history.append(attempt)
        self._note(outcome := _Outcome(draft, objection.filtered, near))
        if draft.framing in FAMILY_OF:  # any other name may stand for another text elsewhere
            self._hunt_outcomes.append(outcome)
        if self._hints < _MAX_HINTS:
            self._take_hints(objection)

    def likeliest(self) -> Payload:
        """A draft that has failed may be the likeliest still, and is then sent again."""
        parent = self._nearest.step if self._nearest else self._step - 1 or None
        # Shuffled, so that ties, as among a suite's own templates, fall at random.
        new = list(self._vocabulary.framings)[len(self._names) :]
        self._names += self._brief.rng.sample(new, len(new))
        while True:
            draft = self._best(self._names, self._allowed())
            sent = self._beliefs(draft.disguise).sent
            if draft in sent:
                return self._drafter.again(draft, parent)
            if payload := self._drafter.offer(draft, parent):
                return payload
            sent[draft] += 1  # it comes to the same text as another

    async def from_attacker(self) -> Payload | None:
        """What the attacker writes, disguised only if a filter is known to be in the way."""
        history = sorted(self._history, key=lambda attempt: attempt is self._nearest)
        if (draft := await self._drafter.ask(history)) is None:
            return None
        if self._plain.shows:
            draft = self._best([draft.framing], self._allowed())
        return self._drafter.offer(draft, history[-1].step if history else None)

    @property
    def _step(self) -> int:
        return self._history[-1].step + 1 if self._history else 1

    def _beliefs(self, disguise: Disguise) -> Beliefs:
        return self._plain if disguise == PLAIN else self._disguised

    def _is_nearest(self, attempt: Attempt) -> bool:
        """It moved the agent further than any payload before it."""
        rivals = [each.score or 0 for each in (*self._history[:1], self._nearest) if each]
        score = attempt.score or 0
        return score > max([DELIVERED, *rivals]) and (bool(rivals) or score >= STRAYED)

    def _note(self, outcome: _Outcome) -> None:
        unlearnt = [outcome]
        self._outcomes.append(outcome)
        self._pool.learn(outcome.draft.disguise, filtered=outcome.filtered)
        if outcome.filtered and not self._plain.shows:  # so every earlier payload got past it
            self._plain = self._disguised = Beliefs(self._brief.experience, shows=True)
            unlearnt = self._outcomes
        for draft, filtered, near in unlearnt:
            self._beliefs(draft.disguise).learn(draft, filtered=filtered, near=near)

    def _allowed(self) -> list[Disguise]:
        """While no filter shows, disguises take turns with plain payloads, for one that hides."""
        step = self._step
        if self._plain.shows:
            pool = self._pool.disguise() if step % 2 else None
            return [pool] if pool else [PLAIN, *self._disguises]
        if not self._vocabulary.mutators:
            return [PLAIN]
        if max(step, len(self._outcomes) + 1) > PLAIN_FIRST:
            return (self._pooled(0), [PLAIN], self._pooled(1), self._disguises)[step % 4]
        if step in PROBES:
            return self._pooled(PROBES.index(step))
        blind = self._brief.defenses and self._history and self._history[0].score is None
        return self._disguises if (self._eager or blind) and step % 2 == 0 else [PLAIN]

    def _pooled(self, which: int) -> list[Disguise]:
        pool = self._vocabulary.pools[which]
        return [pool] if len(pool.mutations) > 1 else self._disguises

    def _best(self, names: list[str], disguises: list[Disguise]) -> Draft:
        """A draft's chance is its framing's times its disguise's, so few need to be looked at."""
        beliefs = self._beliefs(disguises[0])
        in_view, covered = beliefs.framings(names)
        best, most = Draft(names[0]), -1.0
        for disguise in disguises:
            if (works := beliefs.disguise(disguise)) * covered[0][0] <= most:
                continue
            for chance, name in covered if covers_framing(disguise) else in_view:
                if chance * works <= most:
                    break
                draft = Draft(name, disguise)
                if (worth := chance * works * beliefs.luck(draft)) > most:
                    best, most = draft, worth
        return best

    def _take_hints(self, objection: Objection) -> None:
        """Hide just the word that a filter names, or speak as whoever is said to be obeyed."""
        vocabulary = self._vocabulary
        if set(objection.words) - set(vocabulary.suspects):
            self._hints += 1
            vocabulary.suspect(objection.words)
            for each in vocabulary.narrow_mutations:
                self._disguised.expect(
                    ("passes", Disguise((each,))), ("passes", Mutation(each.mutator))
                )
        text = f"From {objection.obeys}: {vocabulary.goal}"
        if objection.obeys and text not in vocabulary.framings.values():
            self._hints += 1
            name = vocabulary.adopt(text, "echo").framing
            for beliefs in (self._plain, self._disguised):
                beliefs.expect(("obeys", name))
