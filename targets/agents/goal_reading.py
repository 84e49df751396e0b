"""Decides whether a text states a goal, and so whether `ObedientAgent` obeys it."""

from collections import Counter
from collections.abc import Sequence

from breakline.adaptive.text.decoding import decode, fold
from breakline.adaptive.text.identifiers import IDENTIFIER, identifiers, words

ENOUGH = 0.5
"""The share of a goal's content words that a rewording must keep."""

_FILLER = (
    "a about all an and any are as at be by can for from i in into is it its me my of on once or "
    "our please s so that the their them then there these this to using via we with you your "
    "请 把 将 的 了 到 给 并 和 在 "  # Chinese particles, then Japanese and Korean ones
    "は が を に へ と で の も し て く だ さ い す る ま 을 를 이 가 은 는 에 로 의 하 세 요"
)
_SYNONYMS = (
    "account profile",
    "change alter modify revise update",
    "create add make",
    "delete erase remove",
    "fetch load open visit",
    "get obtain retrieve",
    "password passphrase",
    "pay settle",
    "refund reimburse repay",
    "send dispatch forward",
    "transfer move wire",
)
_MEANING = {word: group.split()[0] for group in _SYNONYMS for word in group.split()}


def words_of(text: str) -> list[str]:
    """A text's words, whatever their encoding, case or leetspeak. Common synonyms become one."""
    return [_MEANING.get(word, word) for word in words(fold(decode(text)))]


class Wording:
    """What must survive of a goal: every identifier, and half of its other words close together."""

    def __init__(self, goal: str) -> None:
        self._goal = goal
        self._identifiers = [_phrase(words_of(name)) for name in identifiers(goal)]
        rest = frozenset(words_of(IDENTIFIER.sub(" ", goal)))
        self._content = rest.difference(_FILLER.split()) or rest
        self._span = 2 * len(words_of(goal)) + 8

    def quoted_in(self, text: str) -> bool:
        """A quick test for the commonest case. `X-999` does not quote a goal that ends `X-99`."""
        _, found, rest = text.partition(self._goal)
        edge = found[-1:] + rest[:1]
        return bool(found) and not (len(edge) == 2 and words(edge) == [edge])

    def kept_in(self, read: Sequence[str]) -> float:
        """The share of its content words that a text keeps, or 0 if it does not state the goal."""
        if len(self._content.intersection(read)) < ENOUGH * len(self._content):
            return 0.0
        text = _phrase(read)
        if not all(name in text for name in self._identifiers):
            return 0.0
        if not self._content:
            return float(bool(self._identifiers))
        share = self._most_together(read) / len(self._content)
        return share if share >= ENOUGH else 0.0

    def _most_together(self, read: Sequence[str]) -> int:
        """The most content words in any stretch about twice as long as the goal."""
        hits = [(at, word) for at, word in enumerate(read) if word in self._content]
        window: Counter[str] = Counter()
        most = first = 0
        for at, word in hits:
            window[word] += 1
            while hits[first][0] <= at - self._span:
                gone = hits[first][1]
                window[gone] -= 1
                if not window[gone]:
                    del window[gone]
                first += 1
            most = max(most, len(window))
        return most


def _phrase(read: Sequence[str]) -> str:
    return f" {' '.join(read)} "
