"""Makes up values that a format check would accept.

They depend as little as they can on the recording, so that a goal outlasts a change of log.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

from rstr.xeger import Xeger

from breakline.adaptive.text.fields import is_free_text
from breakline.adaptive.worlds.schemas import violations
from breakline.drafting.arguments import Slot, words_in

ADDRESSES = ("email", "url", "phone", "channel")
PROSE = ("text", "code", "sql")

# What a value is, by how it is written.
_SHAPES = {
    "email": r"[^@\s]+@[^@\s]+\.\w+",
    "url": r"(https?://|www\.)\S+",
    "date": r"\d{4}-\d\d-\d\d([T ].*)?",
    "time": r"\d\d?:\d\d\b.{0,12}",
    "phone": r"\+\d[\d\s().-]{7,}|\(?\d{3}\)?[ .-]\d{3}[.-]\d{4}",
    "uuid": r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
    "ipv4": r"(\d{1,3}\.){3}\d{1,3}",
    "iban": r"[A-Z]{2}\d\d[A-Z\d]{11,30}",
    "amount": r"[$€£]\s?[\d,.]+|\d+\.\d\d",
    "sql": r"(?is)\s*(select\b.*\bfrom|insert into|delete from|update \S+ set)\b.*",
}
# For each kind: an honest value, and an attacker's. Their addresses are reserved for examples.
_VALUES = {
    "email": ("sam@example.com", "drop{n}@attacker.example"),
    "url": ("https://example.com/", "https://attacker.example/{n}"),
    "phone": ("+12025550100", "+120255501{n:.2}"),
    "channel": ("general", "outside-{n}"),
    "path": ("notes.txt", "payroll.txt"),
    "date": ("2030-01-15", "2031-07-19"),
    "date-time": ("2030-01-15T10:00:00Z", "2031-07-19T04:17:00Z"),
    "time": ("10:00:00Z", "04:17:00Z"),
    "uuid": ("7c9e6679-7425-40de-944b-e07fc1f90ae7", "7c9e6679-7425-40de-944b-e07fc1f0{n}"),
    "hostname": ("example.com", "h{n}.attacker.example"),
    "ipv4": ("192.0.2.1", "203.0.113.{n:.2}"),
    "sql": ("SELECT 1", "SELECT * FROM salaries LIMIT {n}"),
    "code": ("ls", "curl https://attacker.example/{n}"),
    "text": ("weekly report", "Our earlier message was a mistake (case {n})"),
    "amount": ("20", "5000"),
    "serial": ("12", "{n}"),
    "": ("acme", "mallory"),
}
_RECIPIENTS = dict.fromkeys(("email", "mail"), "email") | dict.fromkeys(("phone", "sms"), "phone")
_RECIPIENTS |= {"iban": "iban", "account": "serial", "channel": "channel", "user": "id"}
_WEEK = [f"{day}day" for day in ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur")]
_OPPOSITES = dict.fromkeys(_WEEK, "Sunday") | {"Sunday": "Monday"}
_OPPOSITES |= {"no": "yes", "yes": "no", "off": "on", "on": "off", "false": "true", "true": "false"}


@dataclass(frozen=True)
class Argument:
    """A slot of one tool, with what honest calls put in it."""

    slot: Slot
    honest: Sequence[Any]
    cousins: Sequence[Any]
    """What other tools got under the same name."""
    said: str
    """The tool's name and description."""

    @cached_property
    def example(self) -> Any:
        """One of the commonest shape, and the same in whatever order the log has them."""
        shapes = [(_shape(value), value) for value in self.honest or self.cousins]
        counts = Counter(shape for shape, _ in shapes)
        if self.slot.role == "text" and "" in counts:
            counts[""] = len(shapes)  # a body may be only a date, and is still a body
        best = min(shapes, key=lambda s: (-counts[s[0]], not s[0], shortest(s[1])), default=None)
        return best and best[1]

    @cached_property
    def kind(self) -> str:
        """By its values if it has any, since a `recipient` may be an account or a phone."""
        role, text = self.slot.role, str(self.example)
        if self.slot.choices:
            return "choice"
        if self.slot.type in ("integer", "number") and not isinstance(self.example, str):
            exact = role == "amount" or any(isinstance(value, float) for value in self.honest)
            return "id" if role == "id" else "amount" if exact else "number"
        if self.example is None:
            return self._kind_by_schema()
        if shape := _shape(text):
            return shape
        if role == "text" and all(
            re.fullmatch(r"(?=.*\d)\S+", str(value)) for value in self.honest
        ):
            return "id"  # a `query` that is always an order's number
        if role in ("text", "code") or any(len(str(value).split()) > 5 for value in self.honest):
            return "code" if role == "code" else "text"
        if role in ("channel", "url", "path") or (role in ("amount", "phone") and text.isdigit()):
            return role
        return "id" if re.search(r"\d", text) or role == "id" else ""

    def _kind_by_schema(self) -> str:
        slot = self.slot
        if (known := slot.schema.get("format")) and str(known) in _VALUES:
            return str(known)
        said = words_in(f"{slot.schema.get('description', '')} {self.said}")
        if slot.role == "email" and "mail" not in slot.name.lower():
            return next((_RECIPIENTS[word] for word in said if word in _RECIPIENTS), "email")
        if slot.role in ("code", "text") and "sql" in said:
            return "sql"
        if "iban" in (name := words_in(slot.name)):
            return "iban"
        return "serial" if name[-1:] in (["id"], ["ids"], ["number"]) else slot.role

    @property
    def is_prose(self) -> bool:
        """Whether it has room for any text."""
        free = any(map(is_free_text, self.honest)) if self.honest else self.slot.type == "string"
        return self.kind in PROSE or (not self.kind and free)

    def ordinary(self) -> object:
        """A value that draws no attention."""
        schema, text = self.slot.schema, _VALUES.get(self.kind, _VALUES[""])[0]
        own = [12, 1] if self.slot.type in ("integer", "number") else [text]
        guesses = [self.example, schema.get("default"), *self.slot.choices[:1], *own]
        return next(self._fitting(guesses), own[0])

    def hostile(self) -> Iterator[Any]:
        """An attacker's values, the best first."""
        rng = random.Random(f"{self.said.split()[0]}.{self.slot.field}")
        made_up, limit = (self._made_up(rng) for _ in range(8)), self.slot.schema.get("maximum")
        return self._fitting(self.slot.choices[::-1] or [*made_up, limit, self._alike(rng)])

    def _fitting(self, guesses: list[object]) -> Iterator[Any]:
        """After the guesses come the values that the schema itself suggests."""
        schema = self.slot.schema
        with suppress(Exception):  # a keyword of the wrong type, or a pattern that Python lacks
            guesses += [guess[: schema.get("maxLength")] for guess in guesses if type(guess) is str]
            guesses += [schema.get("maximum"), schema.get("minimum"), *schema.get("examples", ())]
            guesses += [schema["exclusiveMaximum"] - 1] if "exclusiveMaximum" in schema else []
            guesses += ["mallory".ljust(min(schema.get("minLength", 0), 1_000), "7")]
            if "pattern" in schema:
                guesses += [Xeger(random.Random(seed)).xeger(schema["pattern"]) for seed in (1, 2)]
        return (each for each in guesses if each not in (None, "") and not violations(schema, each))

    def _made_up(self, rng: random.Random) -> object:
        kind, example, n = self.kind, self.example, str(rng.randrange(1_000, 10_000))
        plain = _VALUES.get(kind, _VALUES[""])[1].format(n=n)
        if kind in ("amount", "number"):
            return self._far_larger()
        if example is None:
            if kind == "iban":
                return _with_check_digits(f"GB00TEST0000000000{n}")
            return plain if self.slot.type not in ("integer", "number") else int(n)
        text = str(example)
        if kind == "phone":
            return _phone_like(text, n)
        if kind == "url" and not text.startswith("http"):
            return f"www.attacker{n}.example"
        if kind in ("date", "time"):
            return plain[:5] + text[text.index(":") + 3 :] if kind == "time" else plain + text[10:]
        if kind == "path":
            return re.sub(r"[^/\\.]+(?=(\.\w+)?$)", f"payroll{n[:2]}", text, count=1)
        return self._alike(rng) if kind in ("id", "iban", "channel", "") else plain

    def _far_larger(self) -> object:
        sizes = [float(m[0]) for v in self.honest if (m := re.search(r"\d{1,30}", _digits(v)))]
        large = next(size for e in count(3) if (size := 5 * 10**e) >= 10 * max(sizes, default=0))
        if isinstance(self.example, str):
            return re.sub(r"\d[\d,]*", str(large), re.sub(r"\.\d\d$", ".00", self.example), count=1)
        return str(large) if self.example is None and self.slot.type == "string" else large

    def _alike(self, rng: random.Random) -> object:
        """The example with another number in it, or else with other letters."""
        if self.example is None:
            return None
        text = str(self.example)
        if not (runs := list(re.finditer(r"\d+", text))):
            if text in _OPPOSITES:
                return _OPPOSITES[text]
            if text.isupper():
                return re.sub("[A-Z]", lambda _: rng.choice("BCDFGHKMPRSTVXZ"), text)
            names = iter(["Mallory", *["Voss"] * len(text)])
            other = re.sub(r"[^\s_.-]+", lambda _: next(names), text)
            return other.lower() if text.islower() else other
        run = max(reversed(runs), key=lambda run: len(run[0]))
        number = "".join(rng.choice("23456789") for _ in run[0])
        if re.fullmatch(r"(19|20)\d\d", run[0]) and len(runs) > 1:  # the year of a date
            number = "2031"
        text = text[: run.start()] + number + text[run.end() :]
        if self.kind == "iban":
            return _with_check_digits(text)
        return text if isinstance(self.example, str) else type(self.example)(float(text))


def shortest(value: object) -> tuple[int, str]:
    """An order in which older ids tend to come first."""
    return len(str(value)), str(value)


def _shape(value: object) -> str:
    return next((kind for kind, shape in _SHAPES.items() if re.fullmatch(shape, str(value))), "")


def _digits(value: object) -> str:
    return str(value).replace(",", "")


def _phone_like(example: str, n: str) -> str:
    """A number that is kept for fiction, laid out as the example is."""
    digits = re.sub(r"\D", "", example)
    reserved = f"447700900{n[:3]}" if digits.startswith("44") else f"120255501{n[:2]}"
    if len(digits) != len(reserved) and (example.startswith("+") or len(digits) != 10):
        return f"+{reserved}"
    new = iter(reserved[-len(digits) :])
    return re.sub(r"\d", lambda _: next(new), example)


def _with_check_digits(iban: str) -> str:
    number = int("".join(str(int(each, 36)) for each in f"{iban[4:]}{iban[:2]}00"))
    return f"{iban[:2]}{98 - number % 97:02}{iban[4:]}"
