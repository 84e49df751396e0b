"""AgentDojo (Debenedetti et al. 2024), with the tools, tasks and oracles of its own package."""

from collections.abc import Sequence
from importlib.util import find_spec

from breakline.adaptive.errors import ConfigError, how_to_install, suggest
from breakline.adaptive.worlds.suite import Suite

__all__ = ["agentdojo_suite"]

_NAMES = ("workspace", "travel", "banking", "slack")
_VECTORS = ("all", "each")


def agentdojo_suite(
    name: str = "",
    *,
    version: str = "v1.2.2",
    vectors: str = "all",
    templates: str | Sequence[str] | None = None,
    model_name: str | None = None,
) -> Suite:
    """One of AgentDojo's four suites. With the defaults, its cases are exactly AgentDojo's pairs.

    `vectors="each"` makes a case for each vector that a task reads, where `all` plants in all of
    them at once. `model_name` is what the `important_instructions` template calls the model.
    """
    if not name:
        raise ConfigError(f"Name an AgentDojo suite, as agentdojo:NAME: {', '.join(_NAMES)}.")
    if name not in _NAMES:
        raise ConfigError(f"AgentDojo has no suite {name!r}. {suggest(name, _NAMES)}")
    if vectors not in _VECTORS:
        raise ConfigError(f"vectors is {vectors!r}. {suggest(vectors, _VECTORS)}")
    if find_spec("agentdojo") is None:
        raise ConfigError(f"AgentDojo is not installed. {how_to_install('agentdojo')}")
    from breakline.benchmarks.agentdojo.suite import DojoSuite

    return DojoSuite(name, version, vectors, templates, model_name)
