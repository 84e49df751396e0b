"""ASR and utility over many runs, and what changed between them."""

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.verdicts import as_plain_text, show_history
from breakline.adaptive.results.headers import differences, identity
from breakline.adaptive.results.result import Result, Run, store_of
from breakline.adaptive.results.summary import summarise

VERSION = 1

_CHANGES = ("model", "prompt", "defense", "target", "suite", "settings")
_FIGURES = {
    "benign": ("utility",),
    "static": ("asr", "utility", "reach"),
    "adaptive": ("asr", "utility", "budget", "median_queries"),
}


@dataclass(frozen=True, repr=False)
class History:
    """Runs in the order they started."""

    _summary: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline history --json` prints."""
        return copy.deepcopy(self._summary)

    def __repr__(self) -> str:
        return as_plain_text(show_history, self._summary)

    def _repr_html_(self) -> str:
        from breakline.adaptive.render.html import history_fragment

        return history_fragment(self._summary)


def history(runs: Iterable[Run]) -> History:
    """Line up runs, or their folders, and mark where the model, prompt or defense changed."""
    given = [runs] if isinstance(runs, Result | str | os.PathLike) else list(runs)
    if not given:
        raise ConfigError("history got no runs; expected a list of results or their folders.")
    read = sorted(map(_read, given), key=lambda pair: pair[0]["started"])
    headers = [header for _, header in read]
    entries = [
        entry | _changes(before, header)
        for (entry, header), before in zip(read, headers[:1] + headers, strict=False)
    ]
    simulated = any(entry["simulated"] for entry in entries)
    return History({"version": VERSION, "simulated": simulated, "runs": entries})


def _read(run: Run) -> tuple[dict[str, Any], dict[str, Any]]:
    """A run's entry and its header. The rest of its summary, which can be large, is let go."""
    store = store_of(run)
    with store.reading() as reader:
        summary = summarise(reader)
    arms = {
        arm: summary[arm] and {name: summary[arm][name] for name in names}
        for arm, names in _FIGURES.items()
    }
    entry = identity(store, summary) | arms | {"findings": len(summary["findings"])}
    return entry, summary["header"]


def _changes(before: Mapping[str, Any], header: Mapping[str, Any]) -> dict[str, Any]:
    found = differences(before, header)
    kinds = {_kind(difference["key"]) for difference in found}
    return {"changed": [kind for kind in _CHANGES if kind in kinds], "differences": found}


def _kind(key: str) -> str:
    part, _, rest = key.partition(".")
    if part in ("target", "target_info"):
        return next((kind for kind in ("prompt", "model") if kind in rest.lower()), "target")
    if key == "served_by.target":
        return "model"
    return {"defenses": "defense", "suite": "suite", "simulated": "target"}.get(part, "settings")
