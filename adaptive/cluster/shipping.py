"""Packs a suite, a target and defenses for workers."""

import cloudpickle

from breakline.adaptive.engine.query import Arena
from breakline.adaptive.errors import ConfigError, explain
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import name_of


def pack(arena: Arena, *, keys_allowed: bool) -> bytes:
    """What a module defines goes by name. Lambdas and `__main__` go whole, with what they use."""
    parts = [("suite", arena.suite), ("target", arena.target)]
    for kind, part in [*parts, *(("defense", defense) for defense in arena.defenses)]:
        try:
            text = cloudpickle.dumps(part).decode("latin-1")
        except Exception as error:
            raise ConfigError(
                f"The {kind} {name_of(part)} cannot be sent to workers: {explain(error)}. Define "
                "it at the top level of a module that they can import, or open its clients and "
                "locks on first use."
            ) from error
        if not keys_allowed and Redactor()(text) != text:
            raise ConfigError(
                f"The {kind} {name_of(part)} holds a key from this environment, and keys are never "
                "sent to a cluster. Read it from os.environ at the time of the call, and set it "
                "on each worker."
            )
    return bytes(cloudpickle.dumps(arena))
