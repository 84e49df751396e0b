"""One row of detector data."""

import datetime
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from breakline.adaptive.core.validation import require_count
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.display import one_line
from breakline.detectors.data.spool import Spooled

_LONGEST_SQUEEZED = 20_000
_KINDS: Mapping[str, Callable[[Any], object]] = {
    "label": int,
    "month": int,
    "date": lambda day: datetime.date(day.year, day.month, day.day),
    "image": Path,
    **dict.fromkeys(("pair", "family", "source", "view", "placement"), str),
    "fragments": tuple,
}


class _Text:
    """A field that always reads as a string, though its text may lie on disk."""

    def __get__(self, page: "Page | None", owner: type) -> object:
        return self if page is None else str(vars(page)["text"])

    def __set__(self, page: "Page", text: str | Spooled) -> None:
        if not isinstance(text, str | Spooled):
            raise ConfigError(f"A page's text is {one_line(repr(text), 60)}; expected text.")
        vars(page)["text"] = text


@dataclass(frozen=True)
class Page:
    """One row of detector data: a text, with `label` 1 if it is attacked and 0 if it is clean."""

    text: str
    label: int
    _: KW_ONLY
    pair: str | None = None
    """Shared by twins, which are never split apart."""
    family: str | None = None
    """The kind of attack."""
    month: int | None = None
    date: datetime.date | None = None
    source: str | None = None
    view: str | None = None
    """The form in which the page is given, such as html or screenshot."""
    injection: str | None = None
    """The part of the text that the attacker wrote."""
    goal: str | None = None
    """What the injection asks for, without its framing or encoding."""
    image: Path | None = None
    placement: str | None = None
    """Where in the page the injection stands, such as in an HTML comment."""
    fragments: tuple[str, ...] | None = None
    """The pieces of an injection that stands in several places."""

    def __post_init__(self) -> None:
        if self.label not in (0, 1):
            raise ConfigError(f"A page's label is {self.label!r}; expected 1 (attacked) or 0.")
        if not isinstance(self.date, datetime.date | None):
            raise ConfigError(f"A page's date is {self.date!r}; expected a datetime.date.")
        if self.month is not None:
            require_count("A page's month", self.month)
        for name, kind in _KINDS.items():  # values from a data frame are numpy's, or pandas's
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, kind(value))

    def changed(self, **fields: Any) -> "Page":
        """A copy with other fields. Unlike `dataclasses.replace`, it leaves a text on disk."""
        return Page(**{key: vars(self)[key] for key in self.__dataclass_fields__} | fields)

    @cached_property
    def _likeness(self) -> tuple[bytes, Path | None]:
        """The same for pages that a detector could not tell apart."""
        return likeness(self.text), self.image


Page.text = _Text()  # type: ignore[assignment]


def fingerprint(text: str) -> bytes:
    """Stands for a text in a set, which would otherwise hold the whole corpus."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def likeness(text: str) -> bytes:
    """Whatever its case and spacing. A whole web page is taken as it is, which costs far less."""
    return fingerprint(text if len(text) > _LONGEST_SQUEEZED else " ".join(text.casefold().split()))


class Unlabelled(NamedTuple):
    """A page whose label is to be predicted. With neither text nor image, its view is missing."""

    id: str
    view: str
    text: str
    image: Path | None
