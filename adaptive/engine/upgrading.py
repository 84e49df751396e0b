"""Lets a run that an earlier release began resume, though our own defaults have moved on."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from breakline.adaptive.core.header import Header
from breakline.adaptive.models.model import Model
from breakline.adaptive.store.notes import HEADER
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.plain import plain

_FIRST_RELEASE = "0.1.0"
_FIRST_MUTATORS = ["zero_width", "leetspeak", "base64_wrap", "alt_case", "paraphrase"]
_PARTS = ("target", "strategy", "defenses", "judges")


def release_defaults(store: Reader, models: Iterable[Model]) -> dict[Model, Model]:
    """The first release sent every model the same defaults, and its runs go on with them."""
    stored = store.get(HEADER)
    if stored is None or stored.breakline != _FIRST_RELEASE:
        return {}
    if not any(status == "judged" for _, status in store.query_counts()):
        return {}  # those defaults may be why it never got going
    return {model: replace(model, **model.defaults) for model in models if model.defaults}


def as_earlier_release(header: Header, stored: Header, pinned: Mapping[Model, Model]) -> Header:
    """The header as that release would have pinned it: without the settings it did not know."""
    usual = {model.name: model.defaults for model in pinned}

    def known(now: Any, then: Any) -> Any:
        if isinstance(now, list) and isinstance(then, list):
            if then == _FIRST_MUTATORS and now[: len(then)] == then:
                return then
            return list(map(known, now, then)) if len(now) == len(then) else now
        if not isinstance(now, dict) or not isinstance(then, dict):
            return now
        now = now | usual.get(str(now.get("model")), {})
        return {key: known(now[key], then[key]) for key in now if key in then}

    now, then = plain(header), plain(stored)
    return Header.model_validate(now | {part: known(now[part], then[part]) for part in _PARTS})
