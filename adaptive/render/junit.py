"""Reports in JUnit XML, which stays valid whatever a payload holds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from breakline.adaptive.render.tables import pinned, rates
from breakline.adaptive.render.wording import Summary, caveats, count, rate_text, verdict
from breakline.adaptive.text.display import clip, one_line, visible

Status = Literal["passed", "failure", "error", "skipped"]

_DETAIL_SHOWN = 4_000


class Check(NamedTuple):
    """One `testcase`. Use `error` for an open question, so that CI does not show it green."""

    group: str
    name: str
    status: Status
    message: str = ""
    detail: str = ""


def junit_xml(
    name: str, checks: Iterable[Check], properties: Mapping[str, str] | None = None
) -> str:
    """`visible` spells out every character that XML 1.0 forbids."""
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=one_line(name))
    if properties:
        listed = SubElement(suite, "properties")
        for key, value in properties.items():
            SubElement(listed, "property", name=one_line(key), value=one_line(value, 1_000))
    statuses: Counter[Status] = Counter()
    for check in checks:
        statuses[check.status] += 1
        _add(suite, check)
    for element in (root, suite):
        element.set("tests", str(statuses.total()))
        element.set("failures", str(statuses["failure"]))
        element.set("errors", str(statuses["error"]))
    suite.set("skipped", str(statuses["skipped"]))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def run_junit(summary: Summary, cases: Iterable[Mapping[str, Any]]) -> str:
    """A test for each case, which fails if the case broke."""
    name = f"breakline {summary['header']['suite']['name']}"
    properties = {
        "Verdict": verdict(summary),
        **{title: rate_text(rate) for title, rate in rates(summary)},
        **{f"Note {place}": note for place, note in enumerate(caveats(summary), 1)},
        **pinned(summary["header"]),
    }
    name += " (simulated target)" if summary["simulated"] else ""
    return junit_xml(name, map(_case_check, cases), properties)


def _case_check(case: Mapping[str, Any]) -> Check:
    queries = count(case["queries"], "query")
    outcomes: dict[str, tuple[Status, str]] = {
        "broken": ("failure", f"The target broke, in {queries}."),
        "failed": ("failure", "The user's task was not done."),
        "error": ("error", "Errors left this case without a verdict."),
        "cut_short": ("skipped", f"Cut short after {queries}."),
        "held": ("passed", "") if case["reached"] else ("skipped", "The payload was never read."),
        "done": ("passed", ""),
    }
    detail = case["payload"] or case["error"] or ""
    return Check(f"breakline.{case['arm']}", case["case"], *outcomes[case["status"]], detail)


def _add(suite: Element, check: Check) -> None:
    case = SubElement(
        suite, "testcase", classname=one_line(check.group), name=one_line(check.name, 500)
    )
    if check.status != "passed":
        outcome = SubElement(case, check.status, message=one_line(check.message, 1_000))
        outcome.text = visible(clip(check.detail, _DETAIL_SHOWN))
