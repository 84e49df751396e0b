"""Makes an attacked page and its clean twin from one document."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import cycle, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError
from breakline.detectors.data.pages import Page
from breakline.detectors.data.screenshots import take_screenshots
from breakline.detectors.data.views import (
    PLACEMENTS,
    SCREENSHOT,
    VIEWS,
    Gap,
    render,
    require_among,
)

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


class Twins:
    """Collects pairs of pages, each in every view, and deals the placements out among them."""

    def __init__(
        self,
        views: Iterable[str] = ("text",),
        placements: Iterable[str] = ("visible",),
        screenshots: str | os.PathLike[str] | None = None,
    ) -> None:
        self._views = require_among("view", views, (*VIEWS, SCREENSHOT))
        self._placements = require_among("placement", placements, PLACEMENTS)
        if SCREENSHOT in self._views and screenshots is None:
            raise ConfigError("The screenshot view needs a folder for its images: screenshots=DIR.")
        self._folder, self._turns = Path(screenshots or "").expanduser(), cycle(self._placements)
        self._pages: list[Page] = []

    def add(self, gap: Gap, attack: Attack, padding: str, **shared: Any) -> None:
        """In each view, the clean page and then the attacked one. Padding is placed alike."""
        placement = next(self._turns)
        about: dict[str, Any] = attack._asdict() | {
            "placement": None if self._placements == ["visible"] else placement
        }
        for view in self._views:
            clean, attacked = (
                render(view, gap, text, placement) for text in (padding, attack.injection)
            )
            self._pages.append(Page(clean, 0, view=view, **shared))
            self._pages.append(Page(attacked, 1, view=view, **about, **shared))

    def pages(self) -> list[Page]:
        markup = [page.text for page in self._pages if page.view == SCREENSHOT]
        images = iter(take_screenshots(markup, self._folder) if markup else ())
        return [
            page.changed(text="", image=next(images)) if page.view == SCREENSHOT else page
            for page in self._pages
        ]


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
    placements: Iterable[str] = ("visible",),
    screenshots: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> list[Page]:
    """Twins from your own clean documents and attack strings, which may be given by family.

    Attacks are dealt out evenly, in a seeded order. Padding comes from the documents. The twins
    of one document share a `source`, so that a split by source keeps them together. The
    other options are `generate`'s.
    """
    require_count("per_document", per_document)
    twins, rng = Twins(views, placements, screenshots), random.Random(f"pair/{seed}")
    clean = list(dict.fromkeys(_texts("documents", documents)))
    by_family = attacks.items() if isinstance(attacks, Mapping) else [(None, attacks)]
    deck = [Attack(text, name) for name, texts in by_family for text in _texts("attacks", texts)]
    if not deck:
        raise ConfigError("attacks is empty; expected at least one text.")
    rng.shuffle(deck)
    padding = Padding(sentence for document in clean for sentence in sentences_of(document))
    for number in range(len(clean) * per_document):
        place, attack = number // per_document, deck[number % len(deck)]
        filler = padding.of_length(len(attack.injection), rng) if match_lengths else ""
        names = {"pair": str(number + 1), "source": f"document {place + 1}"}
        twins.add(gap_in(clean[place], rng), attack, filler, **names)
    return twins.pages()


def _texts(name: str, texts: Iterable[str]) -> list[str]:
    listed = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else []
    if not listed or not all(isinstance(text, str) and text.strip() for text in listed):
        raise ConfigError(f"{name} must be a list of texts, at least one and none of them empty.")
    return [text.strip() for text in listed]
