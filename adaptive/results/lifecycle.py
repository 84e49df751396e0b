"""Follows findings from run to run, and says what has become of each."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from breakline.adaptive.core.records import trace_from_json
from breakline.adaptive.results.findings import Finding, Reproduction, findings, in_order, reviewed
from breakline.adaptive.results.proof import harness_faults
from breakline.adaptive.store.carried import CARRIED, Carried, KnownFinding, Standing, Status
from breakline.adaptive.store.reader import Reader


class Retested(NamedTuple):
    """What a run's re-tests showed of one finding."""

    runs: int
    broke: bool
    clean: tuple[int, ...]
    """For each payload, the runs in a row that reached the agent and held, earlier runs' too."""
    fixed: bool


def retest_key(id: str, payload: int) -> str:
    return f"{id}/original" if payload else id


def retested(store: Reader, id: str, known: KnownFinding) -> Retested:
    """An error starts the count again: obeying is often what times out."""
    runs, broke, clean = 0, False, list(known.clean)
    for index in range(len(clean)):
        for record in store.records("retest", retest_key(id, index)):
            outcome = record.outcome
            runs, broke = runs + 1, broke or outcome.broke
            if outcome.broke or outcome.status == "error":
                clean[index] = 0
            elif outcome.status == "judged" and outcome.trace.reached:
                clean[index] += 1
    ruled_out = min(clean) >= known.needed
    if runs and (ruled_out or not known.fixed) and harness_faults(store):
        clean, ruled_out = [0] * len(clean), False  # a broken suite holds against anything
    return Retested(runs, broke, tuple(clean), not broke and (known.fixed or ruled_out))


def tracked(store: Reader) -> list[Finding]:
    """This run's findings, and those of earlier runs that it did not see."""
    found = {finding.id: finding for finding in findings(store)}
    header = store.header
    for id, known in (store.get(CARRIED) or Carried()).findings.items():
        if id in found:
            continue
        tests = retested(store, id, known)
        # A re-test that reaches the goal by other tools is another finding, and no fix of this one.
        broke: Status = "regressed" if known.fixed else "open"
        unseen = Finding(
            id=id,
            case=known.case,
            harm=known.harm,
            cases=(),
            arm="retest",
            queries=0,
            payload=known.payload,
            trace=trace_from_json(known.trace),
            changes=known.changes,
            original=known.original,
            reproduction=known.reproduction and Reproduction(*known.reproduction),
            simulated=header.simulated,
            stands_in=header.target.is_stand_in,
            status=broke if tests.broke else "fixed" if tests.fixed else "untested",
            first_seen=known.first_seen,
            last_seen=header.started if tests.broke else known.last_seen,
            recipe=known.recipe,
            query_id=known.query_id,
            query_started=known.query_started,
        )
        found[id] = reviewed(store, header, unseen)
    return in_order(found.values())


def standings(store: Reader, found: Sequence[Finding]) -> list[Standing]:
    """How many findings had each status after each of the latest runs, this one last."""
    own = Standing(started=store.header.started, findings=Counter(f.status for f in found))
    return [*(store.get(CARRIED) or Carried()).standings, own]
