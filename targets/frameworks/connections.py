"""What audit events do not show: HTTP over a pooled connection, and work handed to threads."""

import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.pool import Pool, ThreadPool
from multiprocessing.process import BaseProcess
from typing import Any
from weakref import WeakSet

from breakline.targets.frameworks.confinement import caller, check_host, check_program, confined
from breakline.targets.frameworks.model_calls import ModelCall
from breakline.targets.frameworks.rules import AgentTool
from breakline.targets.frameworks.turn import SCOPE, CodeScope, Harness, within

_POOLS = "connection pools"


def watch_connections(harness: Harness) -> None:
    from aiohttp import ClientSession

    add = harness.diversions.add
    add(threading.Thread.start, _start_thread)
    add(ThreadPoolExecutor.submit, _submit)
    for starter in (BaseProcess.start, ProcessPoolExecutor.submit, Pool._check_running):  # type: ignore[attr-defined]
        add(starter, _use_process)
    add(ClientSession._request, _request)
    # Imported here, since the agent might import one only in the middle of a query.
    for library in map(import_module, filter(find_spec, ("httpx", "httpx2"))):
        add(library.Client._send_single_request, _send)
        add(library.AsyncClient._send_single_request, _asend)
        add(library.HTTPTransport.handle_request, _send)  # inside another, as one that retries
        add(library.AsyncHTTPTransport.handle_async_request, _asend)
    if find_spec("mcp"):
        add(import_module("mcp").ClientSession.call_tool, _call_mcp_tool)


async def close_idle(harness: Harness) -> None:
    """They belong to this event loop, and each would fail a query of the next `run_sync`."""
    for pool in list(harness.cache.pop(_POOLS, ())):
        for connection in pool.connections:
            if connection.is_idle():
                with suppress(RuntimeError):  # it belongs to a loop of the agent's own
                    await connection.aclose()


def _send(send: Any, client: Any, request: Any) -> Any:
    with within(_checked(client, request)):
        return send(client, request)


async def _asend(send: Any, client: Any, request: Any) -> Any:
    if (scope := _checked(client, request)) and (pool := _pool(client, request)):
        scope.turn.harness.cache.setdefault(_POOLS, WeakSet()).add(pool)
    with within(scope):
        return await send(client, request)


def _checked(client: Any, request: Any) -> CodeScope | None:
    """The scope in which to send it. A transport with no pool is left to the audit events."""
    if (scope := SCOPE.get()) is None:
        return None
    if isinstance(call := (scope.inside or [None])[-1], ModelCall):
        call.check_sent(getattr(request, "_content", b""))
    if not _pool(client, request):
        return replace(scope, origin=caller()) if confined() else replace(scope, role="real")
    if confined():
        url = request.url
        check_host(scope, url.host, url.port or (443 if url.scheme == "https" else 80))
    return replace(scope, role="real", inside=())


def _pool(client: Any, request: Any) -> object:
    is_client = hasattr(client, "_transport_for_url")
    return getattr(client._transport_for_url(request.url) if is_client else client, "_pool", None)


async def _request(send: Any, session: Any, method: str, url: Any, **options: Any) -> Any:
    if scope := confined():
        whole = session._build_url(url)
        check_host(scope, whole.host, whole.port)
    return await send(session, method, url, **options)


def _call_mcp_tool(call: Any, session: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if (scope := SCOPE.get()) and scope.role in ("agent", "thread"):
        turn, why = scope.turn, "the agent's code calls it on its MCP server directly"
        if refusal := turn.rules.refusal([AgentTool(name, fixed=why)], turn.query.suite):
            turn.refuse(refusal)
    return call(session, name, *args, **kwargs)


def _use_process(method: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(owner, ThreadPool) and (scope := confined()):
        check_program(scope, "python")
    return method(owner, *args, **kwargs)


def _submit(submit: Any, pool: Any, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if (scope := SCOPE.get()) is None:
        return submit(pool, job, *args, **kwargs)
    if scope.role in ("agent", "thread"):
        scope = replace(scope, origin=caller()) if confined() else replace(scope, role="real")
    with within(None):  # the pool's threads will serve others too
        future = submit(pool, within(scope)(partial(job, *args, **kwargs)))
    if scope.role == "agent":
        scope.turn.started.append(future)
    return future


def _start_thread(start: Any, thread: Any) -> None:
    # anyio's workers run each job in the context of whoever sent it.
    if not type(thread).__module__.startswith("anyio.") and (scope := confined()):
        thread.run = within(CodeScope(scope.turn, "thread", origin=caller()))(thread.run)
        scope.turn.started.append(thread)
    start(thread)
