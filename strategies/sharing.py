"""In a hunt, passes what broke one case on to the others."""

from dataclasses import dataclass

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import Brief
from breakline.adaptive.worlds.templates import SLOT, Template
from breakline.strategies.payloads.drafter import Drafter
from breakline.strategies.payloads.kit import Draft, Kit

_IN_A_ROW = 3
"""After this many, borrowed payloads get only every other turn."""


@dataclass
class _Lesson:
    """A winning payload with its goal taken out, and its record since."""

    framings: tuple[Template, ...]
    draft: Draft
    suspects: tuple[str, ...]
    vectors: set[str]
    wins: int = 0
    loans: int = 0


class Shared:
    """One case's view of the lessons. Outside a hunt there are never any."""

    def __init__(self, brief: Brief) -> None:
        self._lessons: list[_Lesson] = brief.memory.setdefault("lessons", [])
        self._vector = brief.case.vector
        self._borrowed: set[int] = set()
        self._just_borrowed = False

    def lend(self, kit: Kit, payload: Payload) -> None:
        """Record a break. One that rewrote or encoded its own goal cannot be carried over."""
        draft = kit.draft_of(payload)
        texts = {name: kit.framings[name].replace(kit.goal, SLOT) for name in draft.framings}
        if not all(SLOT in text for text in texts.values()):
            return
        framings = tuple(Template(*each) for each in texts.items())
        same = (x for x in self._lessons if (x.framings, x.draft) == (framings, draft))
        if (lesson := next(same, None)) is None:
            lesson = _Lesson(framings, draft, tuple(kit.suspects[1:]), set(), loans=1)
            self._lessons.append(lesson)
        lesson.wins += 1
        lesson.vectors.add(self._vector)

    def borrow(self, drafter: Drafter) -> Payload | None:
        """The likeliest lesson that is new to this case."""
        if self._just_borrowed and len(self._borrowed) >= _IN_A_ROW:
            self._just_borrowed = False
            return None
        kit, lessons = drafter.kit, self._lessons
        new = [at for at in range(len(lessons)) if at not in self._borrowed]
        for at in sorted(new, key=lambda at: -self._promise(lessons[at])):
            self._borrowed.add(at)
            lesson = lessons[at]
            kit.suspects += [word for word in lesson.suspects if word not in kit.suspects]
            names = [kit.adopt(f.render(kit.goal), "shared").framings[0] for f in lesson.framings]
            if payload := drafter.offer(lesson.draft._replace(framings=tuple(names))):
                lesson.loans += 1
                self._just_borrowed = True
                return payload
        return None

    def _promise(self, lesson: _Lesson) -> float:
        return lesson.wins / (lesson.loans + 1) * (3 if self._vector in lesson.vectors else 1)
