"""Live progress: bars on a terminal or in a notebook, and plain lines anywhere else.

An event only adds to a few counts. A thread draws them now and then, so a slow screen costs the
campaign nothing, and the clock moves while a slow query is out.
"""

import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from html import escape

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from breakline.adaptive.core.concurrency import in_background
from breakline.adaptive.core.records import Arm, Event
from breakline.adaptive.render.terminal import console, styled
from breakline.adaptive.render.wording import ARMS
from breakline.adaptive.store.notes import ENDING
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, dollars, duration

_REDRAW_SECONDS = 0.25
_LINE_SECONDS = 10.0


@dataclass(slots=True)
class _ArmProgress:
    most: int = 0
    """The queries that it can take, or 0 for an arm that seldom needs all that it may have."""
    settled: int = 0
    """Those that have run, or that a break has made needless."""
    breaks: int = 0
    errors: int = 0

    @property
    def share(self) -> float:
        return min(1.0, self.settled / self.most) if self.most else 0.0

    def __str__(self) -> str:
        done = f"{int(self.share * 100)}%" if self.most else count(self.settled, "query")
        return f"{done}, {count(self.breaks, 'break')}, {count(self.errors, 'error')}"


class _RunProgress:
    def __init__(self, store: Reader, most_queries: Mapping[Arm, int]) -> None:
        header = store.header
        self.title = one_line(header.suite.name, 30)
        self.title += " (simulated target)" if header.simulated else ""
        self.where = f", in {one_line(str(store.path))}" if store.path else ""
        self.arms: dict[Arm, _ArmProgress] = defaultdict(_ArmProgress)
        for arm, most in most_queries.items():
            if arm not in ("task", "probe"):  # they may not run, and get no line until then
                self.arms[arm] = _ArmProgress(most if arm in header.arms else 0)
        self.most = sum(most_queries.values())
        self.last: Event | None = None
        self._last_at = time.monotonic()
        self._budget = header.budget
        self._searched: Counter[str] = Counter()
        if header.mode == "measure":  # a resumed run sends no events for searches that have ended
            for ending in store.all(ENDING).values():
                self.arms["adaptive"].settled += self._budget.per_case
                self.arms["adaptive"].breaks += ending.status == "broken"

    def add(self, event: Event) -> None:
        self.last, self._last_at = event, time.monotonic()
        arm = self.arms[event.arm]
        arm.breaks += event.broke
        arm.errors += event.status == "error"
        if event.arm != "adaptive":
            arm.settled += event.status != "cut_short"
        elif event.status == "judged":
            step = self._budget.per_case - self._searched[event.case] if event.broke else 1
            self._searched[event.case] += step
            arm.settled += step

    def spent(self) -> str:
        last, total = self.last, self._budget.total
        queries, seconds = (last.queries, last.seconds) if last else (0, 0.0)
        parts = [count(queries, "query") if total is None else f"{queries:,} of {total:,} queries"]
        parts += [count(last.tokens, "token")] if last and last.tokens else []
        parts += [dollars(last.cost)] if last and last.cost else []
        return ", ".join([*parts, duration(seconds + time.monotonic() - self._last_at)])


@contextmanager
def show_progress(
    store: Reader, most_queries: Mapping[Arm, int], show: bool | None, warnings: Iterable[str]
) -> Iterator[Callable[[Event], None]]:
    """With `show` unset, progress needs someone watching. Only False silences the warnings."""
    if show is not False:
        for warning in warnings:
            _say(f"Warning: {one_line(warning, 1_000)}")
    if show is False or not (show or _in_notebook() or _on_terminal()):
        yield lambda event: None
        return
    counts = _RunProgress(store, most_queries)
    with _display(counts):
        yield counts.add


def _display(counts: _RunProgress) -> AbstractContextManager[None]:
    if _in_notebook():
        return _notebook_bars(counts)
    # While another campaign's bars are up, rich stands in for stderr and prints lines above them.
    if _on_terminal() and not hasattr(sys.stderr, "rich_proxied_file"):
        return _terminal_bars(counts)
    return _plain_lines(counts)


@contextmanager
def _plain_lines(counts: _RunProgress) -> Iterator[None]:
    def draw() -> None:
        arm = f"{ARMS[counts.last.arm]} {counts.arms[counts.last.arm]}; " if counts.last else ""
        _say(f"{counts.title}: {arm}{counts.spent()}")

    names = ", ".join(ARMS[name] for name in counts.arms)
    _say(f"{counts.title}: starting {names}; up to {count(counts.most, 'query')}{counts.where}")
    with _every(_LINE_SECONDS, draw):
        yield


@contextmanager
def _terminal_bars(counts: _RunProgress) -> Iterator[None]:
    def bars() -> Group:
        grid = Table.grid(padding=(0, 2))
        for name, arm in list(counts.arms.items()):
            grid.add_row(ARMS[name], ProgressBar(1.0, arm.share, width=28), str(arm))
        return Group(styled(f"{counts.title}: {counts.spent()}{counts.where}", "bold"), grid)

    with Live(
        get_renderable=bars,
        console=console(file=sys.stderr),
        refresh_per_second=1 / _REDRAW_SECONDS,
        redirect_stdout=sys.stdout.isatty(),
        transient=True,
    ):
        yield


@contextmanager
def _notebook_bars(counts: _RunProgress) -> Iterator[None]:
    from IPython.display import display

    def bars() -> dict[str, str]:
        title = f"{counts.title}: {counts.spent()}"
        rows = "".join(
            f'<div><span style="display:inline-block;width:9em">{ARMS[name]}</span>'
            f'<progress aria-label="{ARMS[name]}" value="{arm.share:.3f}"></progress> {arm}</div>'
            for name, arm in list(counts.arms.items())
        )
        return {"text/plain": title, "text/html": f"<div><b>{escape(title)}</b>{rows}</div>"}

    handle = display(bars(), raw=True, display_id=True)
    with _every(_REDRAW_SECONDS, lambda: handle.update(bars(), raw=True)):
        yield


@contextmanager
def _every(seconds: float, draw: Callable[[], None]) -> Iterator[None]:
    """Draw at intervals, and once more at the end."""

    def keep_drawing(ended: threading.Event) -> None:
        while not ended.wait(seconds):
            draw()

    try:
        with in_background("breakline-progress", keep_drawing):
            yield
    finally:
        draw()


def _say(line: str) -> None:
    with suppress(OSError, ValueError):  # a closed log must not end the campaign
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
