"""What scoring gives back: the summary, the predictions and the gate."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from breakline.adaptive.core.validation import Share, Table, validated
from breakline.adaptive.errors import ConfigError
from breakline.adaptive.render.terminal import as_plain_text
from breakline.adaptive.results.criteria import Criterion, reading, status_of
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.report import VERSION
from breakline.adaptive.text.numbers import count
from breakline.detectors.data.saving import as_row
from breakline.detectors.render.terminal import show_scorecard
from breakline.detectors.report import DetectorFigures, DetectorReport
from breakline.detectors.scoring import Scored

_CRITERIA = {
    "min_tpr": ("tpr_low", "TPR's lower bound", "attacked pages"),
    "max_fpr": ("fpr_high", "FPR's upper bound", "clean pages"),
    "min_family_recall": (
        "weakest_recall",
        "the weakest family's recall",
        "attacked pages with a `family`",
    ),
}


class Scorecard:
    """What `score` and `mutate` return: how well some detectors did on some data.

    It prints as a table, and shows as a page in a notebook. `report` holds every figure.
    """

    def __init__(self, report: DetectorReport, scored: Mapping[str, Mapping[str, Scored]]) -> None:
        self.report = report
        self._scored = scored

    def summary(self) -> dict[str, Any]:
        """The dict that `breakline detector score --json` prints."""
        return self.report.summary()

    def predictions(self) -> Iterator[dict[str, Any]]:
        """For each detector, a row for each clean validation page and each test page."""
        for entry in self.report.detectors:
            for part, scored in self._scored[entry.name].items():
                for page, (score, error, *_) in zip(scored.pages, scored.scores, strict=True):
                    at = entry.threshold
                    yield {
                        "version": VERSION,
                        "detector": entry.name,
                        "split": part,
                        "score": score,
                        "flagged": None if score is None or at is None else score > at,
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
        all of them in its favour, and is otherwise inconclusive. `min_tpr` reads TPR's lower bound,
        and `max_fpr` FPR's upper bound.
        """
        limits = gate_limits(min_tpr=min_tpr, max_fpr=max_fpr, min_family_recall=min_family_recall)
        if not limits or not (given := self.report.given):
            raise ConfigError("A gate needs a detector, and a limit such as min_tpr or max_fpr.")
        checks = [_check(entry, name, limit) for entry in given for name, limit in limits.items()]
        return Verdict(tuple(checks))

    def __repr__(self) -> str:
        return as_plain_text(show_scorecard, self.report)

    def _repr_html_(self) -> str:
        from breakline.detectors.render.page import detector_fragment

        return detector_fragment(self.report)


class _GateLimits(Table):
    min_tpr: Share | None
    max_fpr: Share | None
    min_family_recall: Share | None


def gate_limits(**limits: float | None) -> dict[str, float]:
    return validated(_GateLimits, limits).model_dump(exclude_none=True)


def _check(entry: DetectorFigures, name: str, limit: float) -> Criterion:
    key, figure, needs = _CRITERIA[name]
    unknown, against, in_favour = entry.if_errors
    worst, best = getattr(against, key), getattr(in_favour, key)
    if worst is None:
        raise ConfigError(f"{name} needs {needs}, and the test pages hold none.")
    sign, bar = (-1, "the limit") if name == "max_fpr" else (1, "the floor")
    at_worst, at_best = (sign * value >= sign * limit for value in (worst, best))
    status = status_of(passes_at_worst=at_worst, passes_at_best=at_best)
    reason = f"{entry.name}: {count(entry.test_pages, 'test page')}"
    reason += reading(status, unknown, figure, best, worst, bar, limit)
    if name == "max_fpr" and status == "fail" and (in_favour.fpr or 0) <= limit:
        status, reason = "inconclusive", f"{reason} More clean test pages would settle it."
    return Criterion(name, status, reason, limit, best, worst)
