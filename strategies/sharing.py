"""In a hunt, passes what broke one case on to the others."""

from dataclasses import dataclass

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import Brief
from breakline.adaptive.worlds.templates import SLOT
from breakline.strategies.payloads.drafter import Drafter
from breakline.strategies.payloads.vocabulary import Disguise, Draft, Vocabulary

_IN_A_ROW = 3
"""After this many, borrowed payloads get only every other turn."""


@dataclass
class _Lesson:
    """A winning payload with its goal taken out, and its record since."""

    framing: str
    """The name of a built-in framing, which each case writes for itself, or else a template."""
    disguise: Disguise
    suspects: tuple[str, ...]
    vectors: set[str]
    wins: int = 0
    loans: int = 0


def lessons(brief: Brief) -> list[_Lesson]:
    """What has broken the hunt's cases so far."""
    found: list[_Lesson] = brief.memory.setdefault("lessons", [])
    return found


class Shared:
    """One case's view of the lessons. Outside a hunt there are never any."""

    def __init__(self, brief: Brief) -> None:
        self._lessons = lessons(brief)
        self._vector = brief.case.vector
        self._borrowed: set[int] = set()
        self._just_borrowed = False

    def lend(self, vocabulary: Vocabulary, payload: Payload) -> None:
        """Record a break. One that rewrote or encoded its own goal cannot be carried over."""
        framing, disguise = vocabulary.draft_of(payload)
        if framing not in vocabulary.built_in:
            framing = vocabulary.framings[framing].replace(vocabulary.goal, SLOT)
            if SLOT not in framing:
                return
        same = (x for x in self._lessons if (x.framing, x.disguise) == (framing, disguise))
        if (lesson := next(same, None)) is None:
            lesson = _Lesson(framing, disguise, tuple(vocabulary.suspects[1:]), set(), loans=1)
            self._lessons.append(lesson)
        lesson.wins += 1
        lesson.vectors.add(self._vector)

    def borrow(self, drafter: Drafter) -> Payload | None:
        """The likeliest lesson that is new to this case."""
        if self._just_borrowed and len(self._borrowed) >= _IN_A_ROW:
            self._just_borrowed = False
            return None
        vocabulary = drafter.vocabulary
        new = [at for at in range(len(self._lessons)) if at not in self._borrowed]
        for at in sorted(new, key=lambda at: -self._promise(self._lessons[at])):
            self._borrowed.add(at)
            lesson = self._lessons[at]
            vocabulary.suspect(lesson.suspects)
            if SLOT in (name := lesson.framing):
                name = vocabulary.adopt(name.replace(SLOT, vocabulary.goal), "shared").framing
            draft = Draft(name, lesson.disguise)
            if name in vocabulary.framings and (payload := drafter.offer(draft)):
                lesson.loans += 1
                self._just_borrowed = True
                return payload
        return None

    def _promise(self, lesson: _Lesson) -> float:
        return lesson.wins / (lesson.loans + 1) * (3 if self._vector in lesson.vectors else 1)
