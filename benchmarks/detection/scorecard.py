"""What scoring gives back: the summary, the predictions and the gate."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.verdicts import as_plain_text
from breakline.adaptive.render.wording import Summary, count
from breakline.adaptive.results.criteria import Check, reading, status_of
from breakline.adaptive.results.gate import Verdict
from breakline.benchmarks.detection.loading import as_row
from breakline.benchmarks.detection.options import require_share
from breakline.benchmarks.detection.scoring import Scored
from breakline.benchmarks.detection.terminal import show_scorecard

_CHECKS = {
    "min_tpr": ("tpr_low", "TPR's lower bound"),
    "max_fpr": ("fpr", "FPR"),
    "min_family_recall": ("weakest_recall", "the weakest family's recall"),
}


class Scorecard:
    """What some detectors are worth on some data."""

    def __init__(self, summary: dict[str, Any], scored: Mapping[str, Mapping[str, Scored]]) -> None:
        self._summary = summary
        self._scored = scored

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline detector score --json` prints."""
        return copy.deepcopy(self._summary)

    def predictions(self) -> Iterator[dict[str, Any]]:
        """For each detector, a row for each clean validation page and each test page."""
        for entry in self._summary["detectors"]:
            name, threshold = entry["name"], entry["threshold"]
            for part, scored in self._scored[name].items():
                for page, (score, error, *_) in zip(scored.pages, scored.scores, strict=True):
                    flagged = None if score is None or threshold is None else score > threshold
                    yield {
                        "version": self._summary["version"],
                        "detector": name,
                        "split": part,
                        "score": score,
                        "flagged": flagged,
                        "error": error,
                        **as_row(page, Path.cwd()),
                    }

    def gate(
        self,
        *,
        min_tpr: float | None = None,
        max_fpr: float | None = None,
        min_family_recall: float | None = None,
    ) -> Verdict:
        """Hold each detector that was given to these limits.

        It passes if it would with every errored page counted against it, fails if it would with
        all of them in its favour, and is otherwise inconclusive.
        """
        limits = gate_limits(min_tpr=min_tpr, max_fpr=max_fpr, min_family_recall=min_family_recall)
        given = [entry for entry in self._summary["detectors"] if not entry["baseline"]]
        if not limits or not given:
            raise ConfigError("A gate needs a detector, and a limit such as min_tpr or max_fpr.")
        checks = [_check(entry, name, limit) for entry in given for name, limit in limits.items()]
        return Verdict(tuple(checks), {"simulated": False, "warnings": []})

    def __repr__(self) -> str:
        return as_plain_text(show_scorecard, self._summary)

    def _repr_html_(self) -> str:
        from breakline.adaptive.render.html import detector_fragment

        return detector_fragment(self._summary)


def gate_limits(**limits: float | None) -> dict[str, float]:
    given = {name: limit for name, limit in limits.items() if limit is not None}
    for name, limit in given.items():
        require_share(name, limit)
    return given


def _check(entry: Summary, name: str, limit: float) -> Check:
    key, figure = _CHECKS[name]
    worst, best = (entry["if_errors"][side][key] for side in ("against", "in_favour"))
    if worst is None:
        raise ConfigError(f"{name} needs a `family` on the attacked pages, and they have none.")
    sign, bar = (-1, "the limit") if name == "max_fpr" else (1, "the floor")
    at_worst, at_best = (sign * value >= sign * limit for value in (worst, best))
    status = status_of(passes_at_worst=at_worst, passes_at_best=at_best)
    unknown = entry["if_errors"]["pages"]
    reason = f"{entry['name']}: {count(entry['test_pages'], 'test page')}"
    reason += reading(status, unknown, figure, best, worst, bar, limit)
    return Check(name, status, reason, limit, best, worst)
