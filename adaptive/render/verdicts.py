"""Gates, replays, findings and comparisons for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Console

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.render import contrasts
from breakline.adaptive.render.ending import COLOURS, about, warning_section
from breakline.adaptive.render.readings import readings
from breakline.adaptive.render.screen import GAP, Paragraph, Section, show_screen
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.render.tables import by_urgency
from breakline.adaptive.render.terminal import labelled, show_finding, styled
from breakline.adaptive.render.wording import (
    DECIDED,
    by_status,
    claimed,
    interval,
    let_through,
)
from breakline.adaptive.results.compare import Comparison
from breakline.adaptive.results.criteria import Criterion
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.register import FindingList
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.report import Report
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import percent

_IN_FULL = 3
_REASON_SHOWN = 400
_ORDER = ("fail", "inconclusive", "pass")
_IN_JSON = ", which --json lists"


def show_gate(
    out: Console, verdict: Verdict, subject: str = "gate", then: Sequence[str] = ()
) -> None:
    """What stands in the way of a pass comes first. Checks that passed are only its grounds."""
    checks = sorted(verdict.checks, key=lambda check: _ORDER.index(check.status))
    held = [check for check in checks if check.status == "pass"]
    grounds = [check for check in held if verdict.passed or check.limit is not None]
    passed = [row for check in grounds for row in _reasons(check)]
    against = [row for check in checks if check.status != "pass" for row in _reasons(check)]
    decided = f"The {subject} {DECIDED[verdict.status]}."
    show_screen(
        out,
        Section(against, _IN_JSON),
        Section(passed, " that passed", least=0, reassuring=True),
        Section(list(map(Paragraph, let_through(verdict))), f" let through{_IN_JSON}"),
        Section(list(map(Paragraph, claimed(verdict)))),
        warning_section(verdict, _IN_JSON),
        GAP,
        Section([Paragraph(decided, style=f"bold {COLOURS[verdict.status]}")]),
        then=then,
    )


def show_replay(out: Console, replay: Replay) -> None:
    """For a failed test, where the first few traces are worth their room."""
    failed = [each.finding for each in replay.fixtures if each.finding and each.status == "fail"]
    for finding in [*failed, *replay.ways_round][:_IN_FULL]:
        show_finding(out, finding)
        out.print()
    show_gate(out, replay, "replay")


def show_register(
    out: Console, register: FindingList, *, whole: bool = False, then: Sequence[str] = ()
) -> None:
    """Unless it is `whole`, only the worst get a sentence, and the last may give way."""
    found = by_urgency(register.findings)
    said = len(found) if whole else _IN_FULL
    total = f"Findings: {by_status(Counter(finding.status for finding in found)) or 'none'}."
    show_screen(
        out,
        Section([_listed(finding, what_it_did(finding)) for finding in found[:said]]),
        Section(list(map(_listed, found[said:])), ", which `breakline findings --all` lists"),
        warning_section(register, _IN_JSON),
        Section([Paragraph(total, style="bold")]),
        then=then,
    )


def show_comparison(out: Console, comparison: Comparison) -> None:
    out.print(labelled(zip("AB", contrasts.comparison_names(comparison), strict=True)))
    if comparison.differences:
        out.print(styled("\nWhat differs", "bold"))
        out.print(labelled(map(contrasts.difference_text, comparison.differences)))
    else:
        out.print("\nNothing differs in their settings.")
    for figure in contrasts.figures(comparison):
        out.print(styled(f"\n{figure.title}", "bold"))
        out.print(labelled(_pair_facts(comparison, figure)))
    if (adaptive := comparison.adaptive) and adaptive.queries:
        out.print(styled(f"\nQueries to break, capped at {adaptive.budget:,}", "bold"))
        out.print(labelled(contrasts.query_facts(adaptive.queries).items()))
    out.print(f"\n{contrasts.method(comparison)}")
    _show_notes(out, comparison, " ".join(contrasts.comparison_verdict(comparison)).strip(), "bold")


def _reasons(check: Criterion) -> Iterator[Paragraph]:
    label, colour = check.status.upper(), COLOURS[check.status]
    if check.name == "findings" and check.findings:
        for finding in by_urgency(check.findings):
            named = f"{finding.id} ({finding.severity}, {finding.status})"
            yield Paragraph(f"{named}\n{what_it_did(finding)}", label, colour)
    else:
        said = [one_line(check.reason, _REASON_SHOWN), *map(what_it_did, check.findings[:1])]
        yield Paragraph("\n".join(said), label, colour)


def _listed(finding: Finding, sentence: str = "") -> Paragraph:
    first, last = (
        f"{datetime.fromisoformat(at):%d %b}" for at in (finding.first_seen, finding.last_seen)
    )
    seen = "" if finding.status == "new" else f", seen {' to '.join(dict.fromkeys([first, last]))}"
    return about(finding, f"{finding.id} ({finding.status}{seen})\n{sentence}".strip())


def _pair_facts(
    comparison: Comparison, figure: contrasts.PairedFigure
) -> Iterator[tuple[str, str]]:
    paired = figure.paired
    if paired.n:
        for side, rate in (("A", paired.a), ("B", paired.b)):
            counts = f"{rate.k:,} of {rate.n:,}; {interval(rate)}"
            others = (r for r in readings(rate, figure.kind) if not r.counts)
            more = "".join(f"\n{each.label}: {each.value} ({each.interval})" for each in others)
            yield side, f"{percent(rate.value)} ({counts}){more}"
        yield "B - A", contrasts.points(paired.difference)
        only = f"{paired.only_a:,} only in A, {paired.only_b:,} only in B"
        yield "Discordant", f"{only}; {contrasts.p_text(paired.p)}"
        if over := contrasts.over_scenarios(comparison, figure):
            yield "By scenario", over
    if paired.open:
        common = paired.n + paired.open
        yield (
            "Left out",
            f"{paired.open:,} of {common:,} common cases: errored, unfinished or unread",
        )


def _show_notes(out: Console, report: Report, last: str, style: str = "") -> None:
    out.print()
    for note in report.notes:
        out.print(labelled([("Warning:", note)], "yellow"))
    out.print(styled(last, style))
