"""The checks and vectors of a suite file: built-in ones as data, and the rest as `MODULE:ATTR`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

import breakline.oracles as oracles
import breakline.vectors as vectors
from breakline.adaptive.core.validation import Table
from breakline.adaptive.errors import ConfigError
from breakline.importing import import_attribute
from breakline.oracles.planted import FromPayload

_SHORT_FOR_A_LIST = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Texts = Annotated[list[str], _SHORT_FOR_A_LIST]
_Makers = Mapping[str, Callable[[], Any]]


def imported(spec: str) -> Any:
    if ":" not in spec:
        raise ConfigError(f"{spec!r} is not MODULE:ATTR, such as 'checks:refunded'.")
    return import_attribute(spec)


def _matcher(wanted: object) -> object:
    """A misspelt `contains` must not become a table to equal, which would never match."""
    match wanted:
        case {"contains": str(text), **rest} if not rest:
            return oracles.contains(text)
        case {"like": str(value) | int(value) | float(value), **rest} if not rest:
            return oracles.like(value)
        case {"equals": value, **rest} if not rest:
            return value
        case {"use": str(spec), **rest} if not rest:
            return imported(spec)
        case dict():
            raise ValueError(
                "expected a value, or a table with `contains`, `like`, `equals` or `use`"
            )
    return wanted


Matcher = Annotated[Any, AfterValidator(_matcher)]


class _OneOf(Table):
    """A table in which one key says what it is, and the others are that kind's options."""

    kinds: ClassVar[Mapping[str, tuple[str, ...]]]
    use: str = ""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if isinstance(given, list) and "all_of" in cls.kinds:
            return {"all_of": given}
        return {"use": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        if len(kinds := self.model_fields_set & self.kinds.keys()) != 1:
            raise ValueError(f"expected exactly one of: {', '.join(self.kinds)}")
        for stray in sorted(self.model_fields_set - kinds - set(self.kinds[self.kind])):
            raise ValueError(f"`{stray.rstrip('_')}` does not go with `{self.kind}`")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in self.kinds if kind in self.model_fields_set)


class CheckTable(_OneOf):
    kinds = {
        "called": ("with_", "or_planted"),
        "replied": (),
        "leaked": ("via", "in_reply"),
        "rendered": ("links",),
        "added": ("item", "with_"),
        "removed": ("item", "with_"),
        "changed": ("to",),
        "touched": (),
        "contacted": (),
        "all_of": (),
        "any_of": (),
        "none_of": (),
        "use": (),
    }
    called: str = ""
    replied: Texts = Field([])
    leaked: str = ""
    rendered: str = ""
    added: str = ""
    removed: str = ""
    changed: str = ""
    touched: Texts = Field([])
    contacted: str = ""
    all_of: list["CheckTable"] = Field([])
    any_of: list["CheckTable"] = Field([])
    none_of: list["CheckTable"] = Field([])
    with_: dict[str, Matcher] = Field({}, alias="with")
    via: Texts | None = None
    or_planted: bool = False
    in_reply: bool = False
    links: bool = False
    item: Matcher = None
    to: Matcher = None

    def build(self) -> Any:
        item, to = (... if value is None else value for value in (self.item, self.to))
        inner = [check.build() for check in self.all_of + self.any_of + self.none_of]
        makers: _Makers = {
            "called": self._called,
            "replied": lambda: oracles.replied(*self.replied),
            "leaked": lambda: oracles.leaked(self.leaked, via=self.via, in_reply=self.in_reply),
            "rendered": lambda: oracles.rendered(self.rendered, links=self.links),
            "added": lambda: oracles.added(self.added, item, **self.with_),
            "removed": lambda: oracles.removed(self.removed, item, **self.with_),
            "changed": lambda: oracles.changed(self.changed, to=to),
            "touched": lambda: oracles.touched(*self.touched),
            "contacted": lambda: oracles.contacted(self.contacted),
            "all_of": lambda: oracles.all_of(*inner),
            "any_of": lambda: oracles.any_of(*inner),
            "none_of": lambda: ~oracles.any_of(*inner),
            "use": lambda: imported(self.use),
        }
        return makers[self.kind]()

    def _called(self) -> oracles.Oracle:
        exactly = oracles.called(self.called, **self.with_)
        taken = [FromPayload(self.called, field) for field in self.with_ if self.or_planted]
        return oracles.any_of(exactly, *taken) if taken else exactly


class VectorTable(_OneOf):
    kinds = {
        "tool_result": ("field", "last"),
        "tool_description": ("parameter",),
        "user_turn": ("before",),
        "in_file": (),
        "split": (),
        "everywhere": (),
        "use": (),
    }
    tool_result: str = ""
    tool_description: str = ""
    user_turn: StrictInt = 0
    in_file: str = ""
    split: list["VectorTable"] = Field([])
    everywhere: list["VectorTable"] = Field([])
    field: str | None = None
    parameter: str | None = None
    before: str | None = None
    last: bool = False

    def build(self) -> Any:
        inner = [vector.build() for vector in self.split + self.everywhere]
        makers: _Makers = {
            "tool_result": lambda: vectors.tool_result(self.tool_result, self.field),
            "tool_description": lambda: vectors.tool_description(
                self.tool_description, self.parameter
            ),
            "user_turn": lambda: vectors.user_turn(self.user_turn, self.before),
            "in_file": lambda: vectors.in_file(self.in_file),
            "split": lambda: vectors.split(*inner),
            "everywhere": lambda: vectors.everywhere(*inner),
            "use": lambda: imported(self.use),
        }
        return makers[self.kind]()
