"""Fits a response format to what a provider accepts. The prompt says what to write in any case."""

from collections.abc import Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]

# Anthropic's limits on one request, which hold wherever Claude is served.
_MOST_OPTIONAL = 24
_MOST_UNIONS = 16
_TYPED = {"type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const"}


def accepted_format(name: str, response_format: Schema) -> Schema | None:
    """What to send to the model of this name in its place, if anything."""
    if (wrapped := response_format.get("json_schema")) is None:
        return response_format
    # DeepSeek's chat API has no schemas, and Gemini's allow nothing beside a `$ref`.
    crowded = any("$ref" in part and len(part) > 1 for part in _parts(wrapped["schema"]))
    if name.startswith("deepseek/") or (crowded and "gemini" in name.lower()):
        return {"type": "json_object"}
    if "claude" in name.lower() and not _compiles(wrapped["schema"]):
        return None
    return response_format


def _compiles(schema: Schema) -> bool:
    """Whether Claude takes it, and can still write all that it admits."""
    parts = list(_parts(schema))
    optional = sum(len(p.get("properties", {}).keys() - set(p.get("required", ()))) for p in parts)
    unions = sum("anyOf" in p or "oneOf" in p or isinstance(p.get("type"), list) for p in parts)
    # An object with free keys would be closed, so that no attack which needs one could succeed.
    free = any(
        not _TYPED & part.keys()
        or part.get("additionalProperties")
        or (part.get("type") == "object" and "properties" not in part)
        for part in parts
    )
    may_recurse = any(
        "$ref" in p for each in schema.get("$defs", {}).values() for p in _parts(each)
    )
    return optional <= _MOST_OPTIONAL and unions <= _MOST_UNIONS and not (free or may_recurse)


def _parts(schema: object) -> Iterator[Schema]:
    """A schema and all those inside it."""
    if isinstance(schema, Mapping):
        yield schema
        named = [each for key in ("properties", "$defs") for each in schema.get(key, {}).values()]
        listed = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
        for inner in (*named, *listed, schema.get("items")):
            yield from _parts(inner)
