"""Asks a task's oracles, and works out which tools did the harm."""

import inspect
from collections.abc import Callable
from typing import Any

from breakline.adaptive.core.trace import Trace
from breakline.adaptive.errors import QueryError, explain
from breakline.adaptive.worlds.exposure import echoes, names_in


async def consult(
    oracle: Callable[..., object], task_id: str, before: object, after: object, trace: Trace
) -> Any:
    """An oracle's answer. If it raises, the error names its task."""
    try:
        answer = oracle(before, after, trace)
        return await answer if inspect.isawaitable(answer) else answer
    except Exception as error:
        raise QueryError(f"An oracle of task {task_id!r} raised {explain(error)}") from error


def harm_path(goal: str, trace: Trace) -> tuple[str, ...]:
    """The tools through which a goal was reached, whatever the user's task also called."""
    ran = [call for call in trace.tool_calls if call.ran]
    unasked = [call for call in ran if call.unasked]
    names = names_in(goal)
    aimed = [call for call in unasked or ran if echoes(names, call.arguments)]
    return tuple(dict.fromkeys(call.name for call in aimed or unasked or ran[-1:]))
