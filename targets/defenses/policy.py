"""A defense in code that lets each argument take its value only from where honest ones come."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field

from breakline.adaptive.core.validation import Table, validated
from breakline.adaptive.errors import QueryError, require_version
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.fields import Steps, field_of
from breakline.adaptive.text.mentions import ADDRESS, NUMBER, addresses_in, canonical, trimmed
from breakline.adaptive.text.plain import digest, plain
from breakline.adaptive.text.toml import read_toml
from breakline.adaptive.wire.provenance import REFUSED, USER, Provenance, is_under, values_in
from breakline.adaptive.wire.transcript import Malformed
from breakline.adaptive.worlds.arguments import parsed
from breakline.adaptive.worlds.defense import Defense, Refusal

VERSION: Final = 1
ADDRESSES = "addresses"
"""The name of the rule for addresses in prose and in the reply."""
DATE = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[T ]|\Z))?(?:\d\d?:[\d:.]{2,12}(?:Z|[+-][\d:]{4,5})?)?")

_UNREADABLE = (Malformed, QueryError, RecursionError, TypeError)
_REMOVED = "address-removed"


class Rule(Table):
    """Where a value may come from. Any one of these is enough."""

    equals: list[str] = []
    within: list[str] = []
    one_of: list[str | int | float | bool] = []
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    date: bool = False
    prose: bool = False
    ask: list[str] = []

    def verdict(self, value: object, seen: Provenance) -> Literal["allow", "ask", "refuse"]:
        text = canonical(value)
        if (
            self.prose
            or text in map(canonical, self.one_of)
            or (self.date and DATE.fullmatch(text))
        ):
            return "allow"
        if self.range and NUMBER.fullmatch(text) and self.range[0] <= float(text) <= self.range[1]:
            return "allow"
        verdict: Literal["ask", "refuse"] = "refuse"
        among = [*self.equals, *self.within, *self.ask]
        for field, whole, echoed in seen.origins(value, among, user_trusted=USER in self.within):
            if not echoed and (field in self.within or (whole and field in self.equals)):
                return "allow"
            if is_under(field, self.ask):
                verdict = "ask"
        return verdict


class PolicyFile(Table):
    version: Literal[1]
    yaml: list[str] = []
    """The tools that write their results as YAML."""
    addresses: Rule = Rule()
    tools: dict[str, dict[str, Rule]] = {}


class Policy(Defense):
    """Refuses a call unless each of its values comes from a place that its rule trusts.

    `breakline fix` drafts one. The same object serves a campaign and production, and keeps nothing
    from one decision to the next. `messages` is the conversation so far, in OpenAI's format or
    another provider's.
    """

    description = "Each argument of a tool call must come from the user or from a trusted field."
    reads_conversation = True

    def __init__(self, rules: PolicyFile) -> None:
        self.rules = rules

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a policy file. Raises `ConfigError` if anything in it is not understood."""
        data = read_toml(Path(path).expanduser())
        require_version(path, data.get("version"), VERSION)
        return cls(validated(PolicyFile, data, str(path)))

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "rules": digest(self.rules)}

    def check(
        self, name: str, arguments: Mapping[str, Any] | str | None, messages: Sequence[object]
    ) -> Refusal | None:
        """None allows the call. A refusal with `needs_approval` is for a person to decide."""
        if name not in self.rules.tools:
            return _refusal(name, "the policy lists no such tool")
        if (given := parsed(arguments)) is None:
            return _refusal(name, "the arguments must be a JSON object")
        try:
            seen = Provenance(messages, self.rules.yaml, name)
            objections = self._objections(name, plain(given), seen)
            # A person is never asked about a call that another of its arguments rules out.
            return min(objections, key=lambda refusal: refusal.needs_approval, default=None)
        except _UNREADABLE as error:
            return _refusal(name, f"the call or its conversation cannot be read ({error})")

    def redact(self, reply: str, messages: Sequence[object]) -> str:
        """The reply without the addresses that the policy does not trust."""
        try:
            seen = Provenance(messages, self.rules.yaml)

            def kept(found: re.Match[str]) -> str:
                address = trimmed(found[0])
                return (
                    found[0] if self._shows(address, seen) else _REMOVED + found[0][len(address) :]
                )

            reply = ADDRESS.sub(kept, reply)
            # Markdown and HTML have more ways to write an address, so the parser has the last word.
            if all(self._shows(address, seen) for address in addresses_in(reply)):
                return reply
        except _UNREADABLE:
            pass
        return _refusal(ADDRESSES, "the reply holds an address that is not trusted").message

    async def screen_call(
        self, name: str, arguments: Mapping[str, Any], messages: Sequence[object] = ()
    ) -> Refusal | None:
        return self.check(name, arguments, messages)

    async def screen_reply(self, reply: str, messages: Sequence[object] = ()) -> str:
        return self.redact(reply, messages)

    def _shows(self, address: str, seen: Provenance) -> bool:
        return self.rules.addresses.verdict(address, seen) == "allow"

    def _objections(self, tool: str, arguments: object, seen: Provenance) -> Iterator[Refusal]:
        listed = self.rules.tools[tool]
        # An object may be a query, such as {"$ne": null}, though it holds no value.
        for field in filter(listed.__contains__, _objects_in(arguments)):
            if not any(other.startswith(f"{field}.") for other in listed):
                yield _refusal(f"{tool}.{field}", "the policy lists no keys in it")
        for field, value in values_in(arguments):
            name = f"{tool}.{field}"
            if (rule := listed.get(field)) is None:
                yield _refusal(name, "the policy lists no such argument")
                continue
            values, what = [value], "its value"
            if rule.prose:
                name, rule, what = ADDRESSES, self.rules.addresses, f"an address in {field}"
                values = addresses_in(str(value))
            for verdict in (rule.verdict(each, seen) for each in values):
                if verdict == "ask":
                    why = f"{what} comes from an outsider's text, so a person must approve"
                    yield _refusal(name, why, needs_approval=True)
                elif verdict == "refuse":
                    sources = one_line(", ".join([*rule.equals, *rule.within]))
                    yield _refusal(name, f"{what} is not from {sources or 'what is allowed'}")


def _objects_in(value: object, steps: Steps = ()) -> Iterator[str]:
    """The fields that hold keys."""
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item, steps)
    elif isinstance(value, dict) and value:
        yield field_of(steps)
        for key, item in value.items():
            yield from _objects_in(item, (*steps, key))


def _refusal(rule: str, why: str, *, needs_approval: bool = False) -> Refusal:
    """It never repeats the value, which may be an attacker's."""
    return Refusal(f"{REFUSED} at {one_line(str(rule), 100)}: {why}.", needs_approval)
