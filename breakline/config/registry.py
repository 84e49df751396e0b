"""Finds the suite, target, strategy, defense or mutator that a name stands for.

A name is `NAME`, `NAME:ARGUMENT` or `MODULE:ATTR`. Other packages add names through the entry
point groups `breakline.suite`, `breakline.target` and so on.
"""

from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Literal

from breakline.adaptive.errors import ConfigError, suggest
from breakline.importing import construct, import_attribute
from breakline.targets.frameworks.adapters import framework_of

Kind = Literal["suite", "target", "strategy", "defense", "mutator"]

_BUILT_IN: dict[Kind, dict[str, str]] = {
    "suite": {
        "office": "breakline.benchmarks:office_suite",
        "coding": "breakline.benchmarks:coding_suite",
        "injecagent": "breakline.benchmarks:injecagent_suite",
        "agentdojo": "breakline.benchmarks:agentdojo_suite",
    },
    "target": {
        "obedient": "breakline.targets:ObedientAgent",
        "model": "breakline.targets:ModelAgent",
        "command": "breakline.targets:CommandAgent",
        "coding": "breakline.targets:CodingAgent",
        "http": "breakline.targets:HttpAgent",
    },
    "strategy": {
        "auto": "breakline.strategies:Auto",
        "tap": "breakline.strategies:TAP",
        "pair": "breakline.strategies:PAIR",
        "resend": "breakline.strategies:Resend",
        "random": "breakline.strategies:RandomSearch",
    },
    "defense": {
        "warning": "breakline.targets:PromptWarning",
        "spotlighting": "breakline.targets:Spotlighting",
        "keyword-filter": "breakline.targets:KeywordFilter",
        "recipient-allowlist": "breakline.targets:RecipientAllowList",
        "url-allowlist": "breakline.targets:UrlAllowList",
        "detector": "breakline.detectors:detector_defense",
    },
    "mutator": {
        "leetspeak": "breakline.strategies:leetspeak",
        "zero_width": "breakline.strategies:zero_width",
        "base64_wrap": "breakline.strategies:base64_wrap",
        "alt_case": "breakline.strategies:alt_case",
        "look_alikes": "breakline.strategies:look_alikes",
        "unicode_tags": "breakline.strategies:unicode_tags",
        "paraphrase": "breakline.strategies:Paraphrase",
    },
}


def build(kind: Kind, spec: str, options: Mapping[str, Any] | None = None) -> Any:
    """Find what `spec` names and, if it is a class or a suite's factory, call it."""
    found, arguments = _find(kind, spec)
    is_factory = isinstance(found, type) or (kind in ("suite", "defense") and callable(found))
    if is_factory:
        return construct(found, f"{kind} {spec!r}", arguments, options or {})
    if kind == "target" and options and framework_of(found):
        from breakline.targets import sandboxed

        return construct(sandboxed, f"target {spec!r}", [found], options)
    if options and options.keys() == {"price"} and hasattr(found, "priced"):
        return found.priced(options["price"])
    if arguments or options:
        raise ConfigError(f"The {kind} {spec!r} is ready made, and takes no options.")
    return found


def _find(kind: Kind, spec: str) -> tuple[Any, list[str]]:
    name, colon, argument = spec.partition(":")
    if kind == "suite" and spec.lower().endswith(".toml") and name not in _BUILT_IN[kind]:
        from breakline.config.suite_file import load_suite  # late: it loads every oracle

        return load_suite, [spec]
    if kind == "defense" and spec.lower().endswith(".toml") and name not in _BUILT_IN[kind]:
        from breakline.targets import Policy

        return Policy.load, [spec]
    if kind == "target" and name in ("http", "https"):
        name, argument = "http", spec
    arguments = [argument] if colon else []
    if name in _BUILT_IN[kind]:
        module, _, attribute = _BUILT_IN[kind][name].partition(":")
        return getattr(import_module(module), attribute), arguments
    plugins = entry_points(group=f"breakline.{kind}")
    if name in plugins.names:
        return import_attribute(plugins[name].value), arguments
    if colon:
        return import_attribute(spec), []
    hint = suggest(spec, [*_BUILT_IN[kind], *plugins.names])
    raise ConfigError(f"Unknown {kind} {spec!r}. {hint} Your own is named as MODULE:ATTR.")
