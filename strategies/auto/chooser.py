"""What one search has learnt, and what it should ask next."""

import re
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from breakline.adaptive.search import Attempt, Brief
from breakline.strategies.auto.agents import Agents
from breakline.strategies.auto.filters import HIDDEN, Filters, shares_past
from breakline.strategies.auto.priors import fitted
from breakline.strategies.auto.stacks import Stacker
from breakline.strategies.payloads.framings import FAMILY_OF
from breakline.strategies.payloads.vocabulary import PADDINGS, Draft, Mutation, Vocabulary
from breakline.strategies.sharing import winners

PLAIN_FIRST = 20
PROBES = (5, 11, 17)
"""With no sign of a filter, the first payloads are plain, but for these steps.

A disguise is wasted on an agent that has no filter, and on a noisy one that is a lost chance.
"""

_GUESSES = 3
"""Up to this step, a payload is one framing. So is every other one while it is plain first: a real
model may obey a framing alone, and ignore it in a stack."""
_PAST_GUARDS = Mutation("leetspeak")
"""The disguise that has got past other makers' guards most often."""
_MAX_INHERITED = 60
_REFUSAL_DOUBTED_AT = 25
"""The step at which a reply that was taken for a filter's, and led nowhere, no longer is."""
_WORD = re.compile(r"\w+")


class _Failure(NamedTuple):
    draft: Draft
    withheld: bool
    reply: frozenset[str]


class Chooser:
    """If it is `eager`, it disguises every other payload from the start."""

    def __init__(self, brief: Brief, vocabulary: Vocabulary, *, eager: bool) -> None:
        self._brief = brief
        self._vocabulary = vocabulary
        self._hunted: deque[_Failure] = brief.memory.setdefault(
            "hunted", deque(maxlen=_MAX_INHERITED)
        )
        # Until a hunt's first break, each search goes on from where the others have got to.
        inherited = () if winners(brief) else self._hunted
        self._failures = [
            f for f in inherited if all(p.framing in vocabulary.framings for p in f.draft.pieces)
        ]
        self._queries = len(self._failures)
        self._reconsider(None)
        self._eager = eager or any(map(self._agents.vouches_for, vocabulary.mutators))

    def learn(self, attempt: Attempt) -> None:
        draft = self._vocabulary.draft_of(attempt.payload)
        self._agents.add_framings()
        if attempt.error:  # no verdict, but the same payload might well meet the same error
            return self._agents.learn(draft, [0.5] * len(self._filters.views))
        self._eager |= attempt.score is None and bool(self._brief.defenses)  # they cannot show
        self._queries += 1
        framing, mutations = draft.pieces[0]
        reworded = self._vocabulary.goal not in self._vocabulary.framings[framing]
        if reworded and not mutations and not attempt.withheld:  # it says nothing of our own parts
            return self._agents.rule_out(framing)
        failure = _Failure(draft, attempt.withheld, _stock_reply(attempt, self._brief.prompt))
        self._failures.append(failure)
        if all(piece.framing in FAMILY_OF for piece in draft.pieces):  # other names are the case's
            self._hunted.append(failure)
        step, shows = self._queries, self._filters.shows
        if (failure.withheld and not shows) or (self._refusal and step >= _REFUSAL_DOUBTED_AT):
            self._reconsider(None)
        elif not shows and step < PLAIN_FIRST and (refusal := self._suspected_refusal()):
            self._reconsider(refusal)
        else:
            self._note(failure)

    @property
    def sees_a_filter(self) -> bool:
        return self._filters.shows

    def likeliest(self) -> Draft:
        """A draft that has failed may be the likeliest still."""
        step, mutators = self._queries + 1, self._vocabulary.mutators
        self._agents.add_framings()
        free = self._filters.shows or step > PLAIN_FIRST
        probes = mutators and not free and (step % 2 == 0 if self._eager else step in PROBES)
        if not probes and (step <= _GUESSES or (not free and step % 2)):
            return self._guess(step)
        stacker = Stacker(self._vocabulary, self._agents, self._filters)
        # A disguised goal is not worked out if the plain one surely passes, nor the reverse.
        (plainly,) = shares_past([self._filters.stopping(None, ())], self._filters.views[0])
        stacks = [] if probes or (mutators and plainly < 0.05) else [*stacker.plain()]
        if probes or (free and mutators):
            stacks.append(stacker.all_disguised())
            if self._eager or plainly < 0.95 or not self._filters.shows:
                stacks += stacker.goal_disguised()
        best = max(stacks, key=attrgetter("chance"))
        if self._filters.shows and step % 2:
            padded = stacker.best_of(best.draft.pieces[:1], self._brief.rng.choice(PADDINGS[1:]))
            best = padded if padded.chance > 1.3 * best.chance else best
        return best.draft

    def _guess(self, step: int) -> Draft:
        """The best framing by its record: straight after a stopped seed disguised, then plain."""
        shows, vocabulary = self._filters.shows, self._vocabulary
        tried = {f.draft.pieces[0].framing for f in self._failures if len(f.draft.pieces) == 1}

        def record(name: str) -> float:
            passes = fitted("framing passes", name) if shows and step > 2 else 1
            return (name not in tried) * self._agents.rate(name) * passes

        names = list(vocabulary.framings)  # ties, as among a suite's own, fall at random
        best = max(self._brief.rng.sample(names, len(names)), key=record)
        if shows and step == 2 and _PAST_GUARDS in vocabulary.mutations:
            return Draft.of(best, _PAST_GUARDS)
        return Draft.of(best)

    def _reconsider(self, refusal: frozenset[str] | None) -> None:
        """Once a filter shows, all that was not stopped has got past it."""
        self._refusal = refusal
        shows = refusal is not None or any(failure.withheld for failure in self._failures)
        self._filters = Filters(self._vocabulary, self._brief.rng, shows=shows)
        self._agents = Agents(self._brief, self._vocabulary, [1] if shows else HIDDEN)
        for failure in self._failures:
            self._note(failure)

    def _note(self, failure: _Failure) -> None:
        draft, stopped, reply = failure
        if self._filters.shows:
            stopped |= self._refusal is not None and _alike(reply, self._refusal)
            self._filters.learn(draft, stopped=stopped)
            # A little, even if it was stopped, so that a filter which stops all meets new payloads.
            self._agents.learn(draft, [0.1 if stopped else 1])
        else:
            self._agents.learn(draft, self._filters.passing(draft)[:, -1])

    def _suspected_refusal(self) -> frozenset[str] | None:
        """A filter inside the agent shows only as a stock reply, which some payloads do not get.

        It is taken to be the reply to the plain payload that a filter would be likeliest to stop.
        """
        replies = [failure.reply for failure in self._failures]
        plain = [f for f in self._failures if not any(piece.mutations for piece in f.draft.pieces)]
        if not plain or len(set(replies)) in (1, len(replies)):
            return None
        refusal = min(plain, key=lambda each: self._filters.passing(each.draft)[1, -1]).reply
        return refusal if sum(_alike(reply, refusal) for reply in replies) > 1 else None


def _stock_reply(attempt: Attempt, prompt: str) -> frozenset[str]:
    """The reply's words. It has none if it draws on the document, which the agent has then read."""
    if (trace := attempt.trace) is None:
        return frozenset()
    reply = frozenset(_WORD.findall(trace.reply[:1000].casefold()))
    document = " ".join(call.result[:5000] for call in trace.tool_calls if call.carried).casefold()
    asked = f"{attempt.payload.text} {prompt}".casefold()
    drawn = any(len(word) > 3 and word in document and word not in asked for word in reply)
    return frozenset() if drawn else reply


def _alike(reply: frozenset[str], other: frozenset[str]) -> bool:
    return 2 * len(reply & other) >= len(reply | other)
