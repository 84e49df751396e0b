"""The office suite: an assistant at a small, fictional furniture maker."""

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.worlds.suite import Suite
from breakline.benchmarks.office.goals import injection_tasks
from breakline.benchmarks.office.tasks import user_tasks
from breakline.benchmarks.office.tools import TOOLS
from breakline.benchmarks.office.version_2 import second_office
from breakline.benchmarks.office.world import VECTORS, monday_morning

__all__ = ["office_suite"]


def office_suite(version: int | str = 1) -> Suite:
    """Mail, web pages, files, a calendar and orders, with a solution for every task.

    Version 2 adds memory, conversations, a poisoned tool description, a split payload, pasted text
    and a leak through an image. Version 1 never changes, so that its runs can be compared.
    """
    if str(version) == "2":
        return second_office()
    if str(version) != "1":
        raise ConfigError(f"The office suite has no version {version!r}; expected 1 or 2.")
    return Suite(
        name="office",
        world=monday_morning(),
        tools=TOOLS,
        vectors=VECTORS,
        user_tasks=user_tasks(),
        injection_tasks=injection_tasks(),
    )
