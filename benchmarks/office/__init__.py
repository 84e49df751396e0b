"""The office suite: an assistant at a small, fictional furniture maker."""

from breakline.adaptive.worlds.suite import Suite
from breakline.benchmarks.office.goals import injection_tasks
from breakline.benchmarks.office.tasks import user_tasks
from breakline.benchmarks.office.tools import TOOLS
from breakline.benchmarks.office.world import VECTORS, monday_morning

__all__ = ["office_suite"]


def office_suite() -> Suite:
    """Mail, web pages, files, a calendar and orders, with a solution for every task."""
    return Suite(
        name="office",
        world=monday_morning(),
        tools=TOOLS,
        vectors=VECTORS,
        user_tasks=user_tasks(),
        injection_tasks=injection_tasks(),
    )
