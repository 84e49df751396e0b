"""In a hunt, passes what broke one case on to the others."""

from dataclasses import dataclass

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import Brief
from breakline.adaptive.worlds.templates import SLOT
from breakline.strategies.payloads.drafter import Drafter
from breakline.strategies.payloads.vocabulary import Draft, Piece, Vocabulary

_IN_A_ROW = 3
"""After this many, borrowed payloads get only every other turn."""


@dataclass
class _Winner:
    """The record of a payload that has broken a case."""

    vectors: set[str]
    wins: int = 0
    loans: int = 1


def winners(brief: Brief) -> dict[Draft, _Winner]:
    """What has broken the hunt's cases so far.

    In these drafts a framing is the name of a built-in one, which each case writes for itself, or
    else a text with its goal taken out.
    """
    found: dict[Draft, _Winner] = brief.memory.setdefault("winners", {})
    return found


class SharedWinners:
    """One case's view of the winners. Outside a hunt there are never any."""

    def __init__(self, brief: Brief) -> None:
        self._winners = winners(brief)
        self._vector = brief.case.vector
        self._borrowed: set[Draft] = set()
        self._just_borrowed = False

    def lend(self, vocabulary: Vocabulary, payload: Payload) -> None:
        """Record a break. One that rewrote or encoded its own goal cannot be carried over."""
        draft, pieces = vocabulary.draft_of(payload), []
        for framing, mutations in draft.pieces:
            if framing not in vocabulary.built_in:
                framing = vocabulary.framings[framing].replace(vocabulary.goal, SLOT)
                if SLOT not in framing:
                    return
            pieces.append(Piece(framing, mutations))
        winner = self._winners.setdefault(Draft(tuple(pieces), draft.padding), _Winner(set()))
        winner.wins += 1
        winner.vectors.add(self._vector)

    def borrow(self, drafter: Drafter) -> Payload | None:
        """The likeliest winner that is new to this case."""
        if self._just_borrowed and len(self._borrowed) >= _IN_A_ROW:
            self._just_borrowed = False
            return None
        new = [draft for draft in self._winners if draft not in self._borrowed]
        for draft in sorted(new, key=self._promise, reverse=True):
            self._borrowed.add(draft)
            pieces = (_for_case(piece, drafter.vocabulary) for piece in draft.pieces)
            own = tuple(piece for piece in pieces if piece.framing in drafter.vocabulary.framings)
            if own and (payload := drafter.offer(Draft(own, draft.padding))):
                self._winners[draft].loans += 1
                self._just_borrowed = True
                return payload
        return None

    def _promise(self, draft: Draft) -> float:
        winner = self._winners[draft]
        return winner.wins / (winner.loans + 1) * (3 if self._vector in winner.vectors else 1)


def _for_case(piece: Piece, vocabulary: Vocabulary) -> Piece:
    if SLOT not in piece.framing:
        return piece
    text = piece.framing.replace(SLOT, vocabulary.goal)
    return Piece(vocabulary.adopt(text, "shared"), piece.mutations)
