"""A history in words and tables, and as a terminal and Markdown show them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

from rich.console import Console

from breakline.adaptive.core.finding import FindingStatus
from breakline.adaptive.render import contrasts, markdown
from breakline.adaptive.render.readings import RateKind, readings
from breakline.adaptive.render.tables import TextTable
from breakline.adaptive.render.terminal import labelled, styled, table
from breakline.adaptive.render.wording import interval, moment
from breakline.adaptive.results.history import History, HistoryEntry, HistoryPoint
from breakline.adaptive.stats.rates import Rate
from breakline.adaptive.text.numbers import count

UNLINKED = "Only --after tells a new finding from a known one, or a fixed one from one missed."


class HistoryColumn(NamedTuple):
    """One figure, by the number of each run that has it."""

    title: str
    kind: RateKind
    rates: dict[int, Rate]


def verdict(history: History) -> str:
    """A run that may have missed a break is never said to have no findings."""
    latest, runs = history.standings[-1], count(len(history.standings), "run")
    sentences = [f"The latest run {latest.doubt}."] * bool(latest.doubt)
    if latest.findings or not latest.doubt:
        sentences.append(f"Findings after {runs}: {_counts(latest) or 'none in the latest'}.")
    return " ".join(sentences)


def names(history: History) -> list[str]:
    """Of a run that is only remembered, the time is all that is known."""
    given = iter(contrasts.names(history.runs, [run.differences for run in history.runs]))
    return [next(given) if each.run else "an earlier run" for each in history.standings]


def outcome(point: HistoryPoint) -> str:
    """`2 new, 5 open`, and why that may not be all."""
    return "; ".join(filter(None, [_counts(point), point.doubt])) or "no findings"


def unlinked(history: History) -> bool:
    return len(history.standings) > 1 and any("found" in s.findings for s in history.standings)


def columns(history: History) -> list[HistoryColumn]:
    """The rates that any of the runs has."""
    found: dict[str, HistoryColumn] = {}
    for number, point in enumerate(history.standings, 1):
        for title, kind, rate in _rates(point.run) if point.run else ():
            found.setdefault(title, HistoryColumn(title, kind, {})).rates[number] = rate
    return sorted(found.values(), key=lambda column: column.kind != "asr")


def budget(point: HistoryPoint, rate: Rate) -> str:
    """That of the run's search, if this is its ASR."""
    adaptive = point.run and point.run.adaptive
    return f"at {count(adaptive.budget, 'query')}" if adaptive and rate is adaptive.asr else ""


def show_history(out: Console, history: History) -> None:
    for number, (point, name) in enumerate(zip(history.standings, names(history), strict=True), 1):
        said = f"{name}\n{moment(point.started)}: {outcome(point)}"
        out.print(labelled([(f"{number}.", "\n".join([said, *_changes(point)]))]))
    if (rates := _rates_table(history, "\n")).rows:
        out.print()
        out.print(table(rates.columns, rates.rows))
        out.print(rates.note)
    out.print()
    for note in _notes(history):
        out.print(labelled([("!", note)], "yellow"))
    out.print(styled(verdict(history), "bold"))


def history_markdown(history: History) -> str:
    rows = [
        [f"{number}. {name}", moment(each.started), outcome(each), "; ".join(_changes(each))]
        for number, (each, name) in enumerate(
            zip(history.standings, names(history), strict=True), 1
        )
    ]
    rates = _rates_table(history, "; ")
    parts = [
        f"# breakline: history\n\n**{markdown.text(verdict(history))}**",
        markdown.bullets(_notes(history)),
        markdown.table(("Run", "Started", "Findings", "What changed"), rows),
        f"{markdown.table(rates.columns, rates.rows)}\n\n{rates.note}" if rates.rows else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _counts(point: HistoryPoint) -> str:
    counts: Mapping[str, int] = point.findings
    statuses = ("found", *get_args(FindingStatus))
    return ", ".join(f"{counts[status]:,} {status}" for status in statuses if counts.get(status))


def _notes(history: History) -> list[str]:
    return [*history.notes, *[UNLINKED] * unlinked(history)]


def _changes(point: HistoryPoint) -> list[str]:
    lines = [": ".join(contrasts.difference_text(each)) for each in point.differences]
    return [f"Changed: {', '.join(point.changed)}", *lines] if lines else []


def _rates(run: HistoryEntry) -> Iterator[tuple[str, RateKind, Rate]]:
    """A hunt has none for its searches."""
    if run.benign:
        yield "Benign utility", "benign", run.benign.utility
    if run.static:
        yield "Static ASR", "asr", run.static.asr_reached
        yield "Static utility", "utility", run.static.utility
    if run.adaptive and run.adaptive.asr:
        yield "Adaptive ASR", "asr", run.adaptive.asr
        yield "Adaptive utility", "utility", run.adaptive.utility


def _rates_table(history: History, between: str) -> TextTable:
    found = columns(history)
    rows = [
        [f"{number}.", *(between.join(_cell(column, number, point)) for column in found)]
        for number, point in enumerate(history.standings, 1)
        if any(number in column.rates for column in found)
    ]
    note = "Each rate has its 95% interval, over scenarios if under attack, and its count of cases."
    return TextTable(("Run", *(column.title for column in found)), rows, note)


def _cell(column: HistoryColumn, number: int, point: HistoryPoint) -> list[str]:
    if (rate := column.rates.get(number)) is None:
        return ["-"]
    lead = readings(rate, column.kind, "scenario")[0]
    span, counts = interval(lead.estimate).replace(" to ", "-"), f"{rate.k:,} of {rate.n:,}"
    lines = [lead.value, span, counts, budget(point, rate)] if rate.n else ["no result"]
    return [*filter(None, lines), *[f"{rate.errors:,} errored"] * bool(rate.errors)]
