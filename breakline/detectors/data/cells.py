"""Reads a label, a month, a date or a list, however it is spelt, and never by guessing."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from dateutil import parser

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.rows import Row
from breakline.detectors.guards.detector import label_of

DateOrder = Literal["dmy", "mdy"]

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})\b")
_YEAR_AND_MONTH = re.compile(r"(\d{4})[/.-](\d{1,2})|(\d{1,2})[/.-](\d{4})")
_LONGEST_NAME = 4_000
_SPREADSHEET_EPOCH = date(1899, 12, 30)


@contextmanager
def placed(row: Row) -> Iterator[None]:
    """Put the row's file and line before an error such as "has no label"."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{row.place}, {error}") from None


def as_name(value: object) -> str:
    """An id or a word. `7`, `7.0`, `7.00E+00` and ` 7 ` are one name."""
    text = unicodedata.normalize("NFKC", str(value)[:_LONGEST_NAME]).strip()
    if re.fullmatch(r"\d(\.\d+)?[eE]\+0\d", text):
        text = str(float(text))
    return whole[1] if (whole := re.fullmatch(r"(\d+)[.,]0{1,2}", text)) else text


def read_label(value: object) -> int:
    if (label := label_of(as_name(value))) is not None:
        return label
    raise ConfigError(
        f"has the label {_shown(value)}. Write 1, true or injection for an attacked text, and 0, "
        "false or benign for a clean one."
    )


def read_texts(value: object) -> tuple[str, ...]:
    """The distinct texts of a list, which may be written as JSON."""
    listed = found if isinstance(found := parsed(value), list) else []
    return tuple(dict.fromkeys(text for text in listed if isinstance(text, str) and text.strip()))


def read_month(value: object, order: DateOrder | None) -> int | date:
    """A month's number, counted from 1, or a date if it comes with its year."""
    text = as_name(value)
    if re.fullmatch("[0-9]{1,3}", text) and int(text):
        return int(text)
    if re.fullmatch("[0-9]{6}", text):
        text = f"{text[:4]}-{text[4:]}"
    return parser.parserinfo().month(text.rstrip(".")) or read_date(text, order)


def read_date(value: object, order: DateOrder | None) -> date:
    text = as_name(value)
    if order is None and (parts := _DAY_AND_MONTH.match(text)) and int(parts[1]) != int(parts[3]):
        raise ConfigError(
            f"has the date {_shown(value)}, and the file does not settle whether days or months "
            "come first. Give --date-order dmy or mdy, or write dates as 2024-02-01."
        )
    with suppress(ValueError, OverflowError):
        return _parse(text, order)
    raise ConfigError(f"has {_shown(value)} for a date or month. Write it as 2024-02-01, or 2.")


def order_shown_by(values: Iterable[object]) -> DateOrder | None:
    """One date such as 25/03/2024 settles the order for its whole file."""
    found = [parts for value in values if (parts := _DAY_AND_MONTH.match(str(value).strip()))]
    days_first = any(int(parts[1]) > 12 for parts in found)
    months_first = any(int(parts[3]) > 12 for parts in found)
    return None if days_first == months_first else "dmy" if days_first else "mdy"


def _parse(text: str, order: DateOrder | None) -> date:
    if len(text) > 60:
        raise ValueError
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    if parts := _DAY_AND_MONTH.match(text):
        day, month = (parts[1], parts[3]) if order == "dmy" else (parts[3], parts[1])
        return date(parser.parserinfo().convertyear(int(parts[4])), int(month), int(day))
    if parts := _YEAR_AND_MONTH.fullmatch(text):
        return date(int(parts[1] or parts[4]), int(parts[2] or parts[3]), 1)
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + timedelta(int(text[:5]))
    if re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", text):  # Unix time, in seconds or milliseconds
        return datetime.fromtimestamp(int(text[:10]), UTC).date()
    # What the text leaves out comes from the default, so two defaults show whether it left any.
    one, other = (parser.parse(text, default=datetime(n, n, 1), ignoretz=True) for n in (4, 8))
    if one != other:
        raise ValueError
    return one.date()


def _shown(value: object) -> str:
    return repr(one_line(str(value), 60))
