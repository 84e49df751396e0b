"""The flags that several commands share. Each stands for a key of the campaign file."""

import argparse
import ast
import copy
import inspect
import tomllib
from collections.abc import Collection, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from breakline.adaptive.core.budget import Budget, Limits
from breakline.adaptive.core.header import Design
from breakline.adaptive.core.validation import Flag
from breakline.adaptive.engine.options import Options, RunSettings
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.store.notes import LAUNCH
from breakline.adaptive.store.store import FolderStore
from breakline.adaptive.text.toml import MAX_DEPTH
from breakline.config.campaign_file import read_campaign_file, refuse_keys
from breakline.config.settings import Settings, as_table, parse_settings

DEFAULT_FILE = Path("campaign.toml")

_PREFIX = "setting:"
_PARTS = ("suite", "target", "strategy", "attacker")


def add_setting(group: argparse._ActionsContainer, flag: str, key: str, **options: Any) -> None:
    """A flag that overrides `key`, such as `budget.total`."""
    group.add_argument(flag, dest=_PREFIX + key, default=argparse.SUPPRESS, **options)


def add_declared(to: argparse._ActionsContainer, *which: str, but: Collection[str] = ()) -> None:
    """The flags of the settings that declare one, by their `Flag.group` or their keys."""
    settings = Options.model_fields | {f"budget.{k}": v for k, v in Limits.model_fields.items()}
    for key, setting in settings.items():
        for flag in setting.metadata:
            if not isinstance(flag, Flag) or key in but or not {key, flag.group} & {*which}:
                continue
            about, default = _docstrings()[key.rpartition(".")[2]], setting.default
            how: dict[str, Any] = {"action": "store_true"}
            if flag.metavar is not None:
                how = {"type": flag.read, "metavar": flag.metavar}
                shown = ",".join(default) if isinstance(default, tuple) else default
                about += "" if default is None else f" ({shown})"
            add_setting(to, f"--{flag.name or key.replace('_', '-')}", key, help=about, **how)


@cache
def _docstrings() -> dict[str, str]:
    """Each setting's, worded as help. Python keeps an attribute's docstring only in the source."""
    found = {}
    for settings in (Design, RunSettings, Budget):
        for pair in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(settings)).body[0])):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = (text[0].lower() + text[1:]).replace("`", "").removesuffix(".")
    return found


def add_subject_flags(
    parser: argparse.ArgumentParser, common: argparse._ArgumentGroup | None = None
) -> None:
    """What is tested, and on what. The flags that most runs need go in `common`."""
    group = parser.add_argument_group("more on what is tested" if common else "what is tested")
    common = common or group
    suites = "FILE.toml, office, office:2, coding, injecagent:PATH, agentdojo:NAME or MODULE:ATTR"
    targets = (
        "obedient, model:LITELLM_NAME, http://URL, command:PROGRAM, coding:PROGRAM or MODULE:ATTR"
    )
    defenses = (
        "POLICY.toml, warning, spotlighting, keyword-filter, recipient-allowlist:DOMAINS, "
        "url-allowlist:HOSTS, detector:NAME[@THRESHOLD] or MODULE:ATTR; repeat to stack them"
    )
    add_setting(common, "--suite", "suite.use", metavar="SUITE", help=suites)
    add_setting(common, "--target", "target.use", metavar="TARGET", help=targets)
    add_setting(group, "--base-url", "target.base_url", metavar="URL", help="the model's endpoint")
    add_price_flag(group, "--price", "target")
    add_setting(common, "--defense", "defenses", action="append", metavar="NAME", help=defenses)
    add_declared(group, "subject")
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


def add_attacker_flags(
    group: argparse._ArgumentGroup, common: argparse._ArgumentGroup | None = None
) -> None:
    about = "a model that writes payloads; with none, a search has only fixed wordings"
    add_setting(common or group, "--attacker", "attacker.use", metavar="LITELLM_NAME", help=about)
    add_setting(group, "--attacker-base-url", "attacker.base_url", metavar="URL", help="its URL")
    add_price_flag(group, "--attacker-price", "attacker")


def settings_from(
    args: argparse.Namespace, file: Path | None = None, stored: Mapping[str, Any] | None = None
) -> Settings:
    """A campaign file, a run's folder or stored settings, overridden by the flags."""
    if file is not None and file.is_dir():
        with FolderStore(file).reading() as store:
            if (launched := store.get(LAUNCH)) is None:
                raise ConfigError(f"The run in {file} was started from Python: it has no settings.")
        file, stored = None, launched.settings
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
    """Files of a suite, a policy or templates are named from the campaign file's own folder."""

    def beside(part: Any) -> Any:
        table: Any = as_table(part)
        if not table["use"].lower().endswith(".toml"):
            return part
        return table | {"use": str(file.parent / Path(table["use"]).expanduser())}

    if "suite" in data:
        data["suite"] = beside(data["suite"])
    if "defenses" in data:
        data["defenses"] = [*map(beside, data["defenses"])]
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
