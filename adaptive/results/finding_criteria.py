"""The checks of a gate that read findings, and so can be made of a hunt."""

from collections.abc import Iterator, Sequence

from breakline.adaptive.core.header import Thresholds
from breakline.adaptive.results.criteria import Criterion
from breakline.adaptive.results.findings import FINDING_ARMS, Finding, rank_of
from breakline.adaptive.results.lifecycle import tracked
from breakline.adaptive.store.notes import ENDING
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.numbers import count

_LIMITS = ("total", "tokens", "cost", "seconds")
_MAX_NAMED = 5


def finding_criteria(store: Reader, limits: Thresholds) -> Iterator[Criterion]:
    if not limits.no_new_findings and limits.fail_on is None:
        return
    found, gap = tracked(store), _gap(store)
    if limits.no_new_findings:
        fresh = [finding for finding in found if finding.status in ("new", "regressed")]
        yield _criterion("no_new_findings", "new or regressed", fresh, gap)
    if limits.fail_on is not None:
        severe = [f for f in found if rank_of(f.severity) >= rank_of(limits.fail_on)]
        if untested := [finding for finding in severe if finding.status == "untested"]:
            gap = f"earlier ones have not been ruled out: {_named(untested)}"
        broke = [finding for finding in severe if finding.status in ("new", "regressed", "open")]
        yield _criterion("fail_on", f"open and {limits.fail_on} or worse", broke, gap)


def _criterion(name: str, kind: str, found: Sequence[Finding], gap: str | None) -> Criterion:
    if found:
        are = "is" if len(found) == 1 else "are"
        reason = f"{count(len(found), 'finding')} {are} {kind}: {_named(found)}."
        return Criterion(name, "fail", reason)
    if gap:
        return Criterion(name, "inconclusive", f"No finding is {kind}, but {gap}.")
    return Criterion(name, "pass", f"No finding is {kind}.")


def _gap(store: Reader) -> str | None:
    """Why finding nothing may mean nothing. A hunt is meant to end at a limit."""
    counts, reason = store.query_counts(), store.stop.reason
    if errors := sum(counts.get((arm, "error"), 0) for arm in FINDING_ARMS):
        return f"{count(errors, 'query')} gave an error, and may have been a break"
    attacking = [arm for arm in store.header.arms if arm != "benign"]
    if idle := [arm for arm in attacking if not counts.get((arm, "judged"))]:
        return f"the {idle[0]} arm has no verdict"
    hunted = store.header.mode == "hunt" and "adaptive" in attacking and reason in _LIMITS
    if reason != "finished" and not hunted:  # one that stopped early left cases untried
        return "the run was cut short"
    if failed := sum(ending.status == "error" for ending in store.all(ENDING).values()):
        return f"{count(failed, 'case')} ended in an error"
    return None


def _named(found: Sequence[Finding]) -> str:
    more = f" and {len(found) - _MAX_NAMED:,} more" if len(found) > _MAX_NAMED else ""
    return ", ".join(finding.id for finding in found[:_MAX_NAMED]) + more
