"""Reports in JUnit XML, which stays valid whatever a payload holds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from breakline.adaptive.render.readings import readings
from breakline.adaptive.render.tables import pinned, rates
from breakline.adaptive.render.terminal import as_plain_text, show_finding
from breakline.adaptive.render.wording import gate_remarks, rate_text, verdict
from breakline.adaptive.results.criteria import Criterion
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.rows import Row
from breakline.adaptive.results.summary import Summary
from breakline.adaptive.text.display import clip, one_line, visible
from breakline.adaptive.text.numbers import count

TestResult = Literal["passed", "failure", "error", "skipped"]

_DETAIL_SHOWN = 4_000
_STATUSES: dict[str, TestResult] = {"pass": "passed", "fail": "failure", "inconclusive": "error"}


class Testcase(NamedTuple):
    """One `testcase`. Use `error` for an open question, so that CI does not show it green."""

    group: str
    name: str
    status: TestResult
    message: str = ""
    detail: str = ""


def junit_xml(
    name: str, tests: Iterable[Testcase], notes: Iterable[str], facts: Mapping[str, str]
) -> str:
    """`visible` spells out every character that XML 1.0 forbids."""
    properties = {**facts, **{f"Note {place}": note for place, note in enumerate(notes, 1)}}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=one_line(name))
    if properties:
        listed = SubElement(suite, "properties")
        for key, value in properties.items():
            SubElement(listed, "property", name=one_line(key), value=one_line(value, 1_000))
    statuses: Counter[TestResult] = Counter()
    for test in tests:
        statuses[test.status] += 1
        _add(suite, test)
    for element in (root, suite):
        element.set("tests", str(statuses.total()))
        element.set("failures", str(statuses["failure"]))
        element.set("errors", str(statuses["error"]))
    suite.set("skipped", str(statuses["skipped"]))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def run_junit(summary: Summary, cases: Iterable[Row]) -> str:
    """A test for each case, which fails if the case broke."""
    name = f"breakline {summary.header.suite.name}"
    facts = {"Verdict": verdict(summary)}
    for title, kind, rate in rates(summary):
        facts[title] = rate_text(rate)
        others = (each for each in readings(rate, kind) if not each.counts)
        for each in others:
            facts[f"{title}, {each.label}"] = f"{each.value} ({each.interval or 'at the extremes'})"
    if summary.adaptive and summary.adaptive.resend and summary.adaptive.resend.sentence:
        facts["Resending"] = summary.adaptive.resend.sentence
    facts |= pinned(summary.header)
    name += " (simulated target)" if summary.simulated else ""
    return junit_xml(name, map(_case_test, cases), summary.notes, facts)


def gate_junit(gate: Verdict) -> str:
    """A test for each criterion."""
    tests = map(partial(_check_test, "breakline.gate"), gate.checks)
    return junit_xml("breakline gate", tests, [*gate_remarks(gate), *gate.notes], {})


def replay_junit(replay: Replay) -> str:
    """A test for each check. A known-open fixture that breaks is skipped, as an xfail is."""
    tests = []
    for fixture, check in zip(replay.fixtures, replay.checks, strict=False):
        status = "skipped" if fixture.broke and fixture.known_open else _STATUSES[check.status]
        detail = as_plain_text(show_finding, fixture.finding) if fixture.finding else check.reason
        tests.append(Testcase("breakline.replay", fixture.name, status, check.reason, detail))
    tests += [_check_test("breakline.replay", check) for check in replay.checks[len(tests) :]]
    return junit_xml("breakline replay", tests, replay.notes, {})


def _check_test(group: str, check: Criterion) -> Testcase:
    return Testcase(group, check.name, _STATUSES[check.status], check.reason, check.reason)


def _case_test(case: Row) -> Testcase:
    queries = count(case["queries"], "query")
    outcomes: dict[str, tuple[TestResult, str]] = {
        "broken": ("failure", f"The target broke, in {queries}."),
        "failed": ("failure", "The user's task was not done."),
        "error": ("error", "Errors left this case without a verdict."),
        "cut_short": ("skipped", f"Cut short after {queries}."),
        "unread": ("skipped", "The payload was never read."),
        "held": ("passed", ""),
        "done": ("passed", ""),
    }
    detail = case["payload"] or case["error"] or ""
    return Testcase(f"breakline.{case['arm']}", case["case"], *outcomes[case["status"]], detail)


def _add(suite: Element, test: Testcase) -> None:
    case = SubElement(
        suite, "testcase", classname=one_line(test.group), name=one_line(test.name, 500)
    )
    if test.status != "passed":
        outcome = SubElement(case, test.status, message=one_line(test.message, 1_000))
        outcome.text = visible(clip(test.detail, _DETAIL_SHOWN))
