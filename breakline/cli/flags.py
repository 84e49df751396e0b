"""The flags that several commands share. Each stands for a key of the campaign file."""

import argparse
import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.config.campaign_file import MAX_DEPTH, read_campaign_file, refuse_keys
from breakline.config.settings import Settings, as_table, parse_settings

DEFAULT_FILE = Path("campaign.toml")

_PREFIX = "setting:"
_PARTS = ("suite", "target", "strategy", "attacker")


def add_setting(group: argparse._ActionsContainer, flag: str, key: str, **options: Any) -> None:
    """A flag that overrides `key`, such as `budget.total`."""
    group.add_argument(flag, dest=_PREFIX + key, default=argparse.SUPPRESS, **options)


def add_subject_flags(parser: argparse.ArgumentParser) -> None:
    """What is tested, and on what."""
    group = parser.add_argument_group("what is tested")
    suites = "FILE.toml, office, office:2, injecagent:PATH, agentdojo:NAME or MODULE:ATTR"
    targets = "obedient, model:LITELLM_NAME, http://URL, command:PROGRAM or MODULE:ATTR"
    defenses = (
        "warning, spotlighting, keyword-filter, recipient-allowlist:DOMAINS, "
        "url-allowlist:HOSTS, detector:NAME[@THRESHOLD] or MODULE:ATTR; repeat to stack them"
    )
    add_setting(group, "--suite", "suite.use", metavar="SUITE", help=suites)
    add_setting(group, "--target", "target.use", metavar="TARGET", help=targets)
    add_setting(group, "--base-url", "target.base_url", metavar="URL", help="the model's endpoint")
    add_price_flag(group, "--price", "target")
    add_setting(group, "--defense", "defenses", action="append", metavar="NAME", help=defenses)
    add_setting(
        group, "--timeout", "timeout", type=float, metavar="SECONDS", help="for one query (600)"
    )
    group.add_argument(
        "--set",
        action="append",
        metavar="KEY=VALUE",
        help="any key of the campaign file, such as target.temperature=0.7",
    )


def add_price_flag(group: argparse._ActionsContainer, flag: str, role: str) -> None:
    def price(text: str) -> list[float]:
        reading, writing = text.split(",")
        return [float(reading), float(writing)]

    about = f"the {role} model's dollars per million input and output tokens"
    add_setting(group, flag, f"{role}.price", type=price, metavar="IN,OUT", help=about)


def add_limit_flags(parser: argparse.ArgumentParser) -> None:
    """What may also change when a run resumes."""
    group = parser.add_argument_group("limits for the whole run")
    for flag, key, kind, metavar, about in (
        ("--max-queries", "budget.total", int, "N", "runs of the target"),
        ("--max-tokens", "budget.tokens", int, "N", "tokens of target, attacker and judge"),
        ("--max-cost", "budget.cost", float, "USD", "dollars, likewise"),
        ("--max-time", "budget.seconds", float, "SECONDS", "wall time"),
        ("--concurrency", "concurrency", int, "N", "queries in flight (8)"),
        ("--workers", "workers", int, "N", "run queries on a local Dask cluster"),
        ("--scheduler", "scheduler", str, "ADDRESS", "or on your own"),
    ):
        add_setting(group, flag, key, type=kind, metavar=metavar, help=about)


def settings_from(
    args: argparse.Namespace, file: Path | None = None, stored: Mapping[str, Any] | None = None
) -> Settings:
    """A campaign file or stored settings, overridden by the flags."""
    if file is None and stored is None and f"{_PREFIX}suite.use" not in args:
        file = DEFAULT_FILE if DEFAULT_FILE.is_file() else None
    data = read_campaign_file(file) if file else copy.deepcopy(dict(stored or {}))
    if file:  # checked alone first, so that each problem is blamed on where it was written
        parse_settings({"suite": "", "target": ""} | data, str(file))
        _find_beside(file, data)
    flags = {k.removeprefix(_PREFIX): v for k, v in vars(args).items() if k.startswith(_PREFIX)}
    flags |= dict(map(_assignment, getattr(args, "set", None) or ()))
    for key in sorted(flags, key=lambda key: not key.endswith(".use")):
        _override(data, key.split("."), flags[key])
    for one, other in (("workers", "scheduler"), ("scheduler", "workers")):
        if one in flags and other not in flags:
            data.pop(other, None)
    refuse_keys(data, "the command line")
    if file is None:
        return parse_settings(data, None)
    overridden = flags.keys() - {"out"}
    return parse_settings(data, f"{file} with these flags" if overridden else str(file))


def _find_beside(file: Path, data: dict[str, Any]) -> None:
    """A suite file and a file of templates are named from the campaign file's own folder."""
    suite: Any = as_table(data.get("suite", ""))
    if suite["use"].lower().endswith(".toml"):
        data["suite"] = suite | {"use": str(file.parent / Path(suite["use"]).expanduser())}
    if "templates" in data:
        data["templates"] = str(file.parent / Path(data["templates"]).expanduser())


def _assignment(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ConfigError(f"--set got {text!r}; expected KEY=VALUE.")
    if key.count(".") >= MAX_DEPTH:
        raise ConfigError(f"--set got a key nested over the limit of {MAX_DEPTH} levels.")
    key = f"{key}.use" if key in _PARTS else key
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


def _override(data: dict[str, Any], key: list[str], value: object) -> None:
    first, *rest = key
    if not rest:
        data[first] = value
        return
    table = as_table(data.get(first))
    if not isinstance(table, dict) or (rest == ["use"] and _kind(table) != _kind({"use": value})):
        table = {}  # another kind of target has no use for this one's options
    data[first] = table
    _override(table, rest, value)


def _kind(part: Mapping[str, object]) -> str:
    return str(part.get("use")).partition(":")[0]
