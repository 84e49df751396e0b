"""One row of detector data."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError, require_count
from breakline.adaptive.text.display import one_line

_KINDS: Mapping[str, Callable[[Any], object]] = {
    "label": int,
    "month": int,
    "date": lambda day: datetime.date(day.year, day.month, day.day),
    "image": Path,
    **dict.fromkeys(("pair", "family", "source", "view"), str),
}


@dataclass(frozen=True, slots=True)
class Page:
    """A text, with `label` 1 if it is attacked and 0 if it is clean."""

    text: str
    label: int
    _: KW_ONLY
    pair: str | None = None
    """Shared by twins, which are never split apart."""
    family: str | None = None
    month: int | None = None
    date: datetime.date | None = None
    source: str | None = None
    view: str | None = None
    injection: str | None = None
    """The part of the text that the attacker wrote."""
    goal: str | None = None
    """What the injection asks for, without its framing or encoding."""
    image: Path | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise ConfigError(f"A page's text is {one_line(repr(self.text), 60)}; expected text.")
        if self.label not in (0, 1):
            raise ConfigError(f"A page's label is {self.label!r}; expected 1 (attacked) or 0.")
        if not isinstance(self.date, datetime.date | None):
            raise ConfigError(f"A page's date is {self.date!r}; expected a datetime.date.")
        if self.month is not None:
            require_count("A page's month", self.month)
        for name, kind in _KINDS.items():  # values from a data frame are numpy's, or pandas's
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, kind(value))
