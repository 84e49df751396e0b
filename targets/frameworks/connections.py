"""Closes the connections that an agent's model clients leave open at the end of a run.

They belong to the run's event loop. Left in the client's pool, each would fail one query of the
next `run_sync` with "Event loop is closed".
"""

from contextlib import suppress
from importlib import import_module
from typing import Any
from weakref import WeakSet

from breakline.targets.frameworks.turn import Turn, intercept

_POOLS = "connection pools"


def watch_connections() -> None:
    for library in ("httpcore", "httpcore2"):  # under the SDKs of all the large providers
        with suppress(ImportError):
            intercept(import_module(library).AsyncConnectionPool, "handle_async_request", _request)


async def close_idle(cache: dict[object, Any]) -> None:
    """The clients stay usable, and requests that others have in flight go on."""
    for pool in list(cache.pop(_POOLS, ())):
        for connection in pool.connections:
            if connection.is_idle():
                with suppress(RuntimeError):  # it belongs to a loop of the agent's own
                    await connection.aclose()


def _request(turn: Turn, method: Any, pool: Any, request: Any) -> Any:
    turn.rules.cache.setdefault(_POOLS, WeakSet()).add(pool)
    return method(pool, request)
