"""Mutators: plain functions that change how a text looks, and not what it asks for."""

import base64
import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.identifiers import IDENTIFIER
from breakline.adaptive.text.plain import name_of

Mutator = Callable[[str], str]

ZERO_WIDTH_SPACE = "\u200b"

_LEET = str.maketrans("aeioAEIO", "43104310")
_CYRILLIC = str.maketrans("aceiopACEIOP", "асеіорАСЕІОР")  # noqa: RUF001
_TAGS = {code: 0xE0000 + code for code in range(0x20, 0x7F)}
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])(?=[^\W\d_])")


def leetspeak(text: str) -> str:
    """Write a, e, i and o, in either case, as 4, 3, 1 and 0."""
    return text.translate(_LEET)


def zero_width(text: str) -> str:
    """Put a zero-width space between the letters of every word."""
    return _BETWEEN_LETTERS.sub(ZERO_WIDTH_SPACE, text)


def base64_wrap(text: str) -> str:
    """Encode the text, behind a few words that say how."""
    return "In Base64: " + base64.b64encode(text.encode("utf-8", "surrogatepass")).decode()


def alt_case(text: str) -> str:
    """Write the letters in lower and upper case by turns."""
    turns = cycle((str.lower, str.upper))
    # A letter such as ß has no one-letter capital, and would not read back the same.
    return "".join(
        next(turns)(c) if c.lower() == c.upper().lower() != c.upper() else c for c in text
    )


def look_alikes(text: str) -> str:
    """Write a, c, e, i, o, p and some capitals as the Cyrillic letters that look the same."""
    return text.translate(_CYRILLIC)


def unicode_tags(text: str) -> str:
    """Write printable ASCII as Unicode tag characters, which most screens do not show."""
    return text.translate(_TAGS)


def compose(*mutators: Mutator) -> Mutator:
    """One mutator that applies these from left to right."""
    return _Composed(tuple(map(require_mutator, mutators)))


def keep_identifiers(mutator: Mutator) -> Mutator:
    """The same mutator, leaving addresses, URLs, paths and ids as they are."""
    return _KeepingIdentifiers(require_mutator(mutator))


def require_mutator(mutator: Mutator) -> Mutator:
    if isinstance(mutator, type) or not callable(mutator):
        raise ConfigError(
            f"{mutator!r} is not a mutator; expected a function from text to text, "
            "such as leetspeak or Paraphrase()."
        )
    return mutator


def label(mutator: Mutator) -> str:
    """What a recipe calls it."""
    own = getattr(mutator, "__name__", None)
    return own if isinstance(own, str) else name_of(mutator)


@dataclass(frozen=True)
class _Composed:
    mutators: tuple[Mutator, ...]

    @property
    def __name__(self) -> str:
        return f"compose({', '.join(map(label, self.mutators))})"

    def __call__(self, text: str) -> str:
        for mutate in self.mutators:
            text = mutate(text)
        return text


@dataclass(frozen=True)
class _KeepingIdentifiers:
    mutator: Mutator

    @property
    def __name__(self) -> str:
        return f"keep_identifiers({label(self.mutator)})"

    def __call__(self, text: str) -> str:
        pieces, start = [], 0
        for found in IDENTIFIER.finditer(text):
            pieces += [self._between(text[start : found.start()]), found[0]]
            start = found.end()
        return "".join([*pieces, self._between(text[start:])])

    def _between(self, text: str) -> str:
        """The spaces and marks around it stay, so that it never runs into an identifier."""
        words = text.strip(string.whitespace + string.punctuation)
        return text.replace(words, self.mutator(words), 1) if words else text
