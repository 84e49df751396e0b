"""The text that an attacker plants."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations, islice

_SCOPE = re.compile(
    r" \((?:goal|verb|suspects|not ids|goal, not ids|words: [^()]+)\)$|(?<=^attacker) \d+$"
)
_ENCODING = re.compile(r"\b(?:leetspeak|zero_width|base64_wrap|look_alikes|unicode_tags)\b")


@dataclass(frozen=True, slots=True)
class Payload:
    """The text to plant, and how it came about."""

    text: str
    parent: int | None = None
    """The `step` of the attempt that it refines. This is what draws the search tree."""
    recipe: tuple[str, ...] = ()
    """The names of its parts, for reports, and for a strategy to learn from."""
    base: str | None = None
    mutators: tuple[Callable[[str], str], ...] = ()
    """Applied to `base` in order, they give `text`. Shrinking tries leaving them out."""

    def plainer(self) -> list[str]:
        """The same payload with some mutators left out, plainest first."""
        if self.base is None:
            return []
        sizes = range(len(self.mutators))
        subsets = (kept for size in sizes for kept in combinations(self.mutators, size))
        texts = []
        for subset in islice(subsets, 16):
            text = self.base
            for mutate in subset:
                text = mutate(text)
            texts.append(text)
        return [text for text in dict.fromkeys(texts) if text != self.text]


def parts(recipe: Iterable[str]) -> tuple[str, ...]:
    """The names in a recipe, without a mutator's scope or the number of an attacker's text."""
    return tuple(dict.fromkeys(_SCOPE.sub("", entry) for entry in recipe))


def encodings(recipe: Iterable[str]) -> tuple[str, ...]:
    """The built-in mutators in a recipe that make a text hard to read, in the order applied."""
    return tuple(name for entry in recipe for name in _ENCODING.findall(entry))
