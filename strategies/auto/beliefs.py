"""What is still possible, on one reading of the feedback."""

import re
from typing import NamedTuple, Self

from breakline.adaptive.search import Attempt
from breakline.strategies.auto.agents import Agents, Reception
from breakline.strategies.auto.filters import Filter, HiddenFilter, SeenFilter
from breakline.strategies.auto.population import EVERY
from breakline.strategies.payloads.vocabulary import Draft

Reply = frozenset[str]
"""Its words. They are only compared with other words, so their language does not matter."""

_WORD = re.compile(r"\w+")
_DESPITE_A_STOP = 0.03
"""The agents that a stopped payload rules out, so that a filter which stops all meets new ones."""
_SURPRISE = 0.03
"""The least chance of any verdict, since a real filter is never quite like the imagined one."""


class Failure(NamedTuple):
    draft: Draft
    withheld: bool
    reply: Reply
    """The defense's, or else the agent's. It is empty if it draws on the document or only repeats
    what was asked, since it is then no stock reply."""

    @classmethod
    def of(cls, draft: Draft, attempt: Attempt, prompt: str) -> Self:
        if (trace := attempt.trace) is None:
            return cls(draft, attempt.withheld, frozenset())
        results = " ".join(c.result[:5000] for c in trace.tool_calls if c.carried).casefold()
        if attempt.withheld:
            return cls(draft, True, frozenset(_WORD.findall(results[:1000])))
        reply = frozenset(_WORD.findall(trace.reply[:1000].casefold()))
        asked = f"{attempt.payload.text} {prompt}".casefold()
        drawn = any(len(word) > 3 and word in results and word not in asked for word in reply)
        drawn |= all(word in asked for word in reply)
        return cls(draft, False, frozenset() if drawn else reply)

    def drew(self, reply: Reply) -> bool:
        """That reply, give or take a few words."""
        return bool(reply) and 2 * len(self.reply & reply) >= len(self.reply | reply)


class Belief:
    """That no filter shows: any failure may be a filter's doing, or the agent's."""

    def __init__(self, agents: Agents) -> None:
        self.agents = agents
        self.alive = EVERY
        traits = agents.traits
        self.filter: Filter = HiddenFilter(agents.obstacles, traits.population, traits.filtering)

    def chance(self, reception: Reception, among: int) -> float:
        """How many of these agents it is expected to break."""
        broken = reception.moved & reception.bearing & among
        return broken.bit_count() * self.filter.passing(reception.causes)

    def blame(self, word: str) -> float:
        """How far the stops so far point to this word."""
        cause = self.agents.obstacles.words.get(word)
        return 0 if cause is None else 1 - self.filter.passing(frozenset([cause]))

    def learn(self, failure: Failure) -> None:
        self.rule_out(self.agents.receive(failure.draft, self.filter), self.agents.traits.lucky())

    def rule_out(self, reception: Reception, among: int) -> None:
        self.alive &= EVERY ^ reception.moved & reception.bearing & among


class FilterShows(Belief):
    """That a payload was stopped if it was withheld or drew the `refusal`, and otherwise passed.

    A filter inside the agent shows only as a stock reply. `odds` says how much better a filter
    explains which payloads drew it than chance does.
    """

    filter: SeenFilter

    def __init__(self, agents: Agents, refusal: Reply = frozenset()) -> None:
        super().__init__(agents)
        self.filter = SeenFilter(agents.obstacles)
        self.refusal = refusal
        self.odds = 1.0
        self._verdicts = {True: 1, False: 1}
        self._named: set[int] = set()
        self._wording: set[int] = set()

    def learn(self, failure: Failure) -> None:
        reception, traits = self.agents.receive(failure.draft, self.filter), self.agents.traits
        stopped = failure.withheld or failure.drew(self.refusal)
        passing = min(max(self.filter.passing(reception.causes), _SURPRISE), 1 - _SURPRISE)
        by_chance = self._verdicts[stopped] / sum(self._verdicts.values())
        self.odds = min(self.odds * (1 - passing if stopped else passing) / by_chance, 1e6)
        self._verdicts[stopped] += 1
        if not stopped:
            self.filter.passed(reception.causes)
            return self.rule_out(reception, traits.lucky())
        # A refusal may name its reason. A word that it has for any payload is only its wording.
        words = self.agents.obstacles.words
        said = {words[word] for word in failure.reply if word in words}
        self._named |= said
        self._wording |= said - reception.causes
        self.filter.stopped(reception.causes, frozenset(self._named - self._wording))
        self.rule_out(reception, traits.population.some(_DESPITE_A_STOP))
