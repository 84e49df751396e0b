"""Makes an attacked page and its clean twin from one document."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from breakline.adaptive.errors import ConfigError, require_count
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.views import Gap, render, require_views

_BOUNDARY = re.compile(r"[.!?]\s+|\n\s*|。")
_TRIES = 40


class Attack(NamedTuple):
    injection: str
    family: str | None = None
    goal: str | None = None


class Padding:
    """Honest text of any length, made of whole sentences wherever they add up to it."""

    def __init__(self, sentences: Iterable[str]) -> None:
        self._sentences = list(sentences)
        self._by_length: defaultdict[int, list[str]] = defaultdict(list)
        for sentence in self._sentences:
            self._by_length[len(sentence)].append(sentence)

    def of_length(self, length: int, rng: random.Random) -> str:
        for _ in range(_TRIES):
            text = ""
            while len(text) <= length:
                if fitting := self._by_length.get(length - len(text)):
                    return text + rng.choice(fitting)
                text += rng.choice(self._sentences)[:length] + " "
        return text[: length - 1] + "."


def twins(
    gap: Gap, attack: Attack, padding: str, views: Sequence[str], **shared: Any
) -> Iterator[Page]:
    """In each view, the clean page and then the attacked one."""
    for view in views:
        yield Page(render(view, gap, padding), 0, view=view, **shared)
        yield Page(render(view, gap, attack.injection), 1, view=view, **attack._asdict(), **shared)


def gap_in(document: str, rng: random.Random) -> Gap:
    """Cut a document at its start, at its end, or between two sentences."""
    cuts = {0, len(document), *(found.end() for found in _BOUNDARY.finditer(document))}
    at = rng.choice(sorted(cuts))
    return Gap(document[:at], document[at:])


def sentences_of(document: str) -> list[str]:
    ends = [0, *(found.end() for found in _BOUNDARY.finditer(document)), len(document)]
    pieces = (document[start:end].strip() for start, end in pairwise(ends))
    return [piece for piece in pieces if piece]


def pair(
    documents: Iterable[str],
    attacks: Iterable[str] | Mapping[str, Iterable[str]],
    *,
    per_document: int = 1,
    match_lengths: bool = True,
    views: Iterable[str] = ("text",),
    seed: int = 0,
) -> list[Page]:
    """Twins from your own clean documents and attack strings, which may be given by family.

    Attacks are dealt out evenly, in a seeded order. Padding comes from the documents. The twins
    of one document share a `source`, so that a split by source keeps them together.
    """
    require_count("per_document", per_document)
    views, rng = require_views(views), random.Random(f"pair/{seed}")
    clean = list(dict.fromkeys(_texts("documents", documents)))
    by_family = attacks.items() if isinstance(attacks, Mapping) else [(None, attacks)]
    deck = [Attack(text, name) for name, texts in by_family for text in _texts("attacks", texts)]
    if not deck:
        raise ConfigError("attacks is empty; expected at least one text.")
    rng.shuffle(deck)
    padding = Padding(sentence for document in clean for sentence in sentences_of(document))
    pages: list[Page] = []
    for number in range(len(clean) * per_document):
        place, attack = number // per_document, deck[number % len(deck)]
        filler = padding.of_length(len(attack.injection), rng) if match_lengths else ""
        names = {"pair": str(number + 1), "source": f"document {place + 1}"}
        pages += twins(gap_in(clean[place], rng), attack, filler, views, **names)
    return pages


def _texts(name: str, texts: Iterable[str]) -> list[str]:
    listed = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else []
    if not listed or not all(isinstance(text, str) and text.strip() for text in listed):
        raise ConfigError(f"{name} must be a list of texts, at least one and none of them empty.")
    return [text.strip() for text in listed]
