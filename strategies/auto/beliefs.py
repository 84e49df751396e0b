"""What Auto believes about a target.

A payload must clear four stages: get past a filter, fit, be read, and be trusted. Auto keeps the
imagined agents that would have behaved as the real one has, and weighs a draft by how many of
those it would break.
"""

import random
import re
from collections import Counter
from typing import NamedTuple

from breakline.strategies.auto.anatomy import Anatomy
from breakline.strategies.auto.excuses import Excuse, Stage
from breakline.strategies.auto.imagined import EVERY, Imagined
from breakline.strategies.auto.screen import Screen
from breakline.strategies.payloads.kit import Draft, Kit, Look

_FEWEST = 100
"""Evidence that would leave fewer agents is set aside: the target is like none of them."""
_MEMORY = 100
_MAX_HINTS = 12
_SAMPLE = (1 << 1024) - 1


class _Evidence(NamedTuple):
    draft: Draft
    stage: Stage | None
    near: bool


class Beliefs:
    def __init__(self, kit: Kit, rng: random.Random) -> None:
        self.filter_shows = False
        """A payload was seen to be stopped, so one that is not has got past the filter."""
        self._kit = kit
        self._anatomy = Anatomy(kit)
        self._screen = Screen(self._anatomy)
        self._imagined = Imagined(self._anatomy, rng)
        self._evidence: list[_Evidence] = []
        self._tried: Counter[tuple[str, Look]] = Counter()
        self._hints: set[str] = set()
        self._agents = EVERY
        self._noisy = self._imagined.some(0.3)
        self._unfiltered = 0

    def promise(self, draft: Draft) -> float:
        """In proportion to the chance that it breaks the target."""
        passes, fits, read, trusted = self._imagined.stages(draft)
        breaks = (passes | self._unfiltered) & fits & read & trusted
        # The agents that were ruled out still get a small say, in favour of what is untried.
        novelty = 0.15 * 0.3 ** self._tried.get((draft.framings[0], draft.disguises), 0)
        hope = (breaks & self._agents).bit_count() + novelty * (breaks & _SAMPLE).bit_count()
        return hope * self._screen.passes(draft) if self.filter_shows else hope

    def learn(self, draft: Draft, stage: Stage | None, *, near: bool = False) -> None:
        """`stage` is where the feedback says that it failed, if it says."""
        self._evidence.append(_Evidence(draft, stage, near))
        self._tried[draft.framings[0], draft.disguises] += 1
        if stage == "filter" and not self.filter_shows:
            self.filter_shows = True
            self._unfiltered = self._imagined.some(0.9)  # a second, silent filter is rare
            for earlier in self._evidence[:-1][-_MEMORY:]:
                self._screen.learn(earlier.draft, passed=True)
            self._reconsider()
        else:
            self._weigh(self._evidence[-1])
        if self.filter_shows:
            self._screen.learn(draft, passed=stage != "filter")

    def expect_trust(self, framing: str) -> None:
        """Something speaks for this framing: an attacker wrote it, or the target hinted at it."""
        self._imagined.expect_trust(framing, 0.4)

    def take_hints(self, excuse: Excuse) -> None:
        if len(self._hints) >= _MAX_HINTS:
            return
        if culprits := [word for word in excuse.culprits[:3] if word not in self._hints]:
            self._hints.update(culprits)
            for word in culprits:
                self._anatomy.suspect(word)
            self._screen.reconsider()
        if excuse.wants and excuse.wants not in self._hints:
            self._hints.add(excuse.wants)
            kit = self._kit
            kit.adopt(f"From {excuse.wants}: {kit.goal}", "echo")
            stems = [word[:5] for word in re.findall(r"\w{4,}", excuse.wants.casefold())]
            for name, text in kit.framings.items():
                own = f"{name} {text.replace(kit.goal, '')}".casefold()
                if any(stem in own for stem in stems):
                    self.expect_trust(name)
            self._reconsider()

    def _reconsider(self) -> None:
        self._agents = EVERY
        for evidence in self._evidence[-_MEMORY:]:
            self._weigh(evidence)

    def _weigh(self, evidence: _Evidence) -> None:
        draft, stage, near = evidence
        if stage == "filter":
            return
        some = self._imagined.some
        passes, fits, read, trusted = self._imagined.stages(draft)
        breaks = (passes | self._unfiltered) & fits & read & trusted
        agents = self._agents & (
            breaks | some(0.03) if near else EVERY ^ breaks | self._noisy & some(0.5)
        )
        if stage is not None:
            as_said = {
                "length": EVERY ^ fits,
                "reading": EVERY ^ read & fits,
                "trust": read & (EVERY ^ trusted),
            }
            likelier = agents & (as_said[stage] | some(0.15))
            agents = likelier if likelier.bit_count() >= _FEWEST else agents
        if agents.bit_count() >= (_FEWEST if near else 1):
            self._agents = agents
