"""A campaign's settings, each declared once.

A field here or in `Design` is a keyword of `Campaign` and a key of the campaign file, and its
annotation validates both. With a `Flag` it is also a flag. The header pins those of `Design`.
"""

from __future__ import annotations  # so that help(Campaign) shows the types as they are written

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetPydanticSchema

from breakline.adaptive.core.header import Design, MatrixArm
from breakline.adaptive.core.validation import Count, Flag, Switch, Table
from breakline.adaptive.results.runs import Run, StoredRun
from breakline.adaptive.worlds.templates import Template

PathLike = str | os.PathLike[str]


def _arms(value: object) -> object:
    if not isinstance(value, list | tuple | set | frozenset) or not value:
        raise ValueError("expected a list of some of benign, static and adaptive")
    return list(value)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _path_or(expected: str, *kinds: type, each: type | None = None) -> GetPydanticSchema:
    """A path, one of `kinds`, or a list of `each`. It is kept as it was given."""

    def validate(value: object) -> object:
        if each and isinstance(value, list | tuple) and all(isinstance(v, each) for v in value):
            return value
        if not (value is None or isinstance(value, (str, os.PathLike, *kinds))):
            raise ValueError(f"expected {expected}")
        return value

    return GetPydanticSchema(lambda _, schema: schema(Annotated[Any, BeforeValidator(validate)]))


_FOLDER = _path_or("a folder")
_RUN = _path_or("an earlier run, or its folder", StoredRun)
_TEMPLATES = _path_or("a file, or a list of Template", each=Template)


@dataclass(kw_only=True, eq=False)
class RunSettings(Design):
    """The settings that say what is run, and where."""

    arms: Annotated[Sequence[MatrixArm], BeforeValidator(_arms), Flag("ARMS", _names)] = (
        "benign",
        "static",
        "adaptive",
    )
    """The arms to run."""
    cases: Annotated[Count | None, Flag("N", int)] = None
    """How many cases the adaptive arm samples. By default, all."""
    static_cases: Annotated[Count | None, Flag("N", int)] = None
    """How many cases the static arm samples. By default, all."""
    corpus: Annotated[PathLike | None, _FOLDER, Flag("CORPUS")] = None
    """A folder of fixtures, to replay and to search from."""
    after: Annotated[Run | None, _RUN, Flag("DIR")] = None
    """An earlier run, whose findings, coverage and experience this one takes over."""
    templates: Annotated[PathLike | Sequence[Template] | None, _TEMPLATES, Flag("FILE")] = None
    """More templates for the suite, or a file of them."""
    placeholder: Annotated[str | None, Flag("TEXT")] = None
    """The text that stands for the goal in that file."""
    framings: Annotated[Switch, Flag()] = False
    """Add the framings that searches know to the suite's templates."""
    target_info: Annotated[Mapping[Any, Any], Field(default_factory=dict)] = field(
        default_factory=dict
    )
    """Your own model, prompt and version, for the header."""
    concurrency: Annotated[Count, Flag("N", int, "limits")] = 8
    """The most queries in flight."""
    workers: Annotated[Count | None, Flag("N", int, "limits")] = None
    """Run queries on this many local Dask workers."""
    scheduler: Annotated[object, Flag("ADDRESS", group="limits")] = None
    """Or on your own cluster: its address, or a Dask `Client`."""
    timeout: Annotated[float, Field(gt=0), Flag("SECONDS", float, "subject")] = 600.0
    """Seconds after which a query is an error."""
    out: Annotated[PathLike | None, _FOLDER, Flag("DIR", group="run")] = None
    """The run's folder. By default a new one under `runs/` or, from Python, none."""


class Options(Table, RunSettings):
    """Those settings, validated."""
