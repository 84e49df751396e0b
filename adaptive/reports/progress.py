"""Live progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from breakline.adaptive.engine.events import Event
from breakline.adaptive.engine.plan import Plan


@contextmanager
def live_progress(plan: Plan, show: bool | None) -> Iterator[Callable[[Event], None]]:
    yield lambda event: None
