"""Finds the JSON in what a model wrote."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

_OPENING = re.compile(r'\{\s*"')
_MAX_OPENINGS = 200


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost object, whatever reasoning, prose or code fence is around it."""
    if not text.lstrip().startswith("{"):
        text = text.partition("</think>")[2] or text
    decoder, end = json.JSONDecoder(strict=False), 0
    for opening in islice(_OPENING.finditer(text), _MAX_OPENINGS):
        if opening.start() >= end:
            try:
                found, end = decoder.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
            yield found
