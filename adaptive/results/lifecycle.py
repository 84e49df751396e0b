"""Follows findings from run to run, and says what has become of each."""

from dataclasses import replace

from breakline.adaptive.core.finding import Finding, Retest
from breakline.adaptive.results.findings import findings, in_order, reviewed
from breakline.adaptive.results.proof import harness_faults
from breakline.adaptive.results.retests import retested, retested_fixtures
from breakline.adaptive.store.reader import Reader


def tracked(store: Reader) -> list[Finding]:
    """This run's findings, and those of earlier runs that it did not see."""
    found = {finding.id: finding for finding in findings(store)}
    if unseen := [known for id, known in store.carried.findings.items() if id not in found]:
        by_fixtures = {id for fixture in retested_fixtures(store) for id in fixture.ids}
        faulty = bool(harness_faults(store))
        for known in unseen:
            finding = _after_retests(store, known, known.id in by_fixtures, faulty)
            found[known.id] = reviewed(store, finding)
    return in_order(found.values())


def _after_retests(store: Reader, known: Finding, fixture_broke: bool, faulty: bool) -> Finding:
    """A break by other tools is another finding, and no fix of this one."""
    header, fixed = store.header, known.status == "fixed"
    tests = retested(store, "retest", known.id, Retest.of_earlier(known))
    known = replace(
        known, simulated=header.simulated, stands_in=header.target.is_stand_in, clean=()
    )
    if tests.runs or tests.errors:
        known = replace(known, last_tested=header.started)
    if tests.broke or fixture_broke:
        return replace(known, status="regressed" if fixed else "open", last_seen=header.started)
    if (fixed and not tests.errors) or (tests.status == "pass" and not faulty):
        return replace(known, status="fixed", why_untested="")
    if faulty:  # a broken suite holds against anything
        return replace(known, status="untested", why_untested="was run on a faulty suite.")
    return replace(known, status="untested", why_untested=tests.reason, clean=tests.clean)
