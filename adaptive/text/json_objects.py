"""Finds the JSON in a text that may hold none, such as what a model wrote."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

_OPENING = re.compile(r'\{\s*"')
_MAX_OPENINGS = 200


def parsed(value: Any) -> Any:
    """JSON text as its value. Anything else is left as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost object, whatever prose or code fence is around it."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for opening in islice(_OPENING.finditer(text), _MAX_OPENINGS):
        if opening.start() >= end:
            try:
                found, end = decoder.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
            yield found


def only_object(text: str) -> dict[str, Any] | None:
    """The object that is all of the text, with at most a code fence around it."""
    try:
        found = json.loads(text.strip().strip("`").removeprefix("json"), strict=False)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None
