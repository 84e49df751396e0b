"""What hosted providers ask of a JSON schema. Each function raises `Rejected` as they would."""

import json


class Rejected(Exception):
    pass


def require(holds, rule):
    if not holds:
        raise Rejected(rule)


def object_at_root(schema):
    require(schema["type"] == "object", "a schema's root is an object")
    require(not {"anyOf", "oneOf", "allOf"} & set(schema), "no union at a schema's root")


def openai_schema(named):
    """Source: Azure's "Structured outputs" page. OpenAI's SDK says that the rules need `strict`."""
    object_at_root(named["schema"])
    for part in _objects(named["schema"]) if named.get("strict") else ():
        require(part.get("additionalProperties") is False, "a strict object is closed")
        require(not _optional(part), "every field of a strict object is required")


def claude_schema(schema):
    """Source: Anthropic's "Structured outputs schema rules". Its two limits are as others quote."""
    object_at_root(schema)
    for part in _objects(schema):
        require(part.get("additionalProperties") is False, "an object is closed")
    for part in _parts(schema):
        require(not {"oneOf", "not"} & set(part), "no oneOf or not")
        require("anyOf" not in part or not {"type", "properties"} & set(part), "anyOf stands alone")
    for name, definition in schema.get("$defs", {}).items():
        require(f'"#/$defs/{name}"' not in json.dumps(definition), "no recursion")
    require(sum(len(_optional(part)) for part in _objects(schema)) <= 24, "24 optional fields")
    require(sum("anyOf" in part for part in _parts(schema)) <= 16, "16 unions")


def gemini_schema(schema):
    """Source: `response_json_schema` in Google's SDK."""
    for part in _parts(schema):
        require("$ref" not in part or all(key[0] == "$" for key in part), "$ref stands alone")


def _optional(part):
    return set(part.get("properties", ())) - set(part.get("required", ()))


def _objects(schema):
    return [part for part in _parts(schema) if part.get("type") == "object"]


def _parts(schema):
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner = [*named, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return [schema, *(part for each in inner for part in _parts(each))]
