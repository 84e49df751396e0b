"""Moved to `breakline.adaptive.parts`."""

from typing import Any

from breakline.adaptive.parts import declared, models_of

__all__ = ["describe", "models_of"]


def describe(part: object) -> dict[str, Any]:
    return dict(declared(part).description)
