"""What a target, defense, strategy, attacker or judge may declare about itself.

Each declaration is optional, so a plain function is a part too. `declared` is the one place that
looks for them:

- `name`, and `describe()`: its settings, for the header. A run does not resume if they change.
- `simulated = True`: it is no real agent, and every output must say so.
- `models`: the `Model`s that it calls through the campaign's client.
- `metered = True`: it calls models itself, each time inside the client's `metered`.
- `keys`: credentials to keep out of the store.
- `system_prompt`: searched for the words of held-out templates.
- `own_tools`: those that an oracle may name though the suite lacks them, such as a handoff.
- `accept(suite, defenses)`: raises `ConfigError` if a target cannot work with them.

A target or defense that is an async context manager is entered once, around the whole run.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.core.header import Described
from breakline.adaptive.models.model import Model
from breakline.adaptive.text.keys import Redactor
from breakline.adaptive.text.plain import name_of, plain


@dataclass(frozen=True)
class Declared:
    name: str
    describe: Callable[[], object]
    simulated: bool
    models: tuple[Model, ...]
    metered: bool
    keys: tuple[str, ...]
    system_prompt: str
    own_tools: list[Any]
    accept: Callable[..., object]

    @property
    def pays(self) -> bool:
        """Whether it is known to call models that the campaign's meter sees."""
        return self.metered or bool(self.models)

    @property
    def description(self) -> Described:
        return Described.model_validate({"name": self.name, **plain(self.describe())})


def declared(part: object) -> Declared:
    """An attribute of the wrong kind, such as a dict's `keys`, is no declaration."""

    def attribute(name: str, kind: Any, default: Any) -> Any:
        value = getattr(part, name, None)
        return value if isinstance(value, kind) else default

    return Declared(
        name=name_of(part),
        describe=attribute("describe", Callable, dict),
        simulated=attribute("simulated", bool, False),
        models=tuple(m for m in attribute("models", list | tuple, ()) if isinstance(m, Model)),
        metered=attribute("metered", bool, False),
        keys=tuple(attribute("keys", list | tuple | set | frozenset, ())),
        system_prompt=attribute("system_prompt", str, ""),
        own_tools=attribute("own_tools", list, []),
        accept=attribute("accept", Callable, lambda suite, defenses: None),
    )


def models_of(*parts: object) -> list[Model]:
    return [model for part in parts for model in declared(part).models]


def redactor_of(*parts: object) -> Redactor:
    """For the environment's keys, and those that these parts name or hold."""
    named = [os.environ.get(model.api_key_env or "", "") for model in models_of(*parts)]
    return Redactor([*named, *(key for part in parts for key in declared(part).keys)])
