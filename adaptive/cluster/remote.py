"""The user's own cluster, reached only through its scheduler."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import anyio
import distributed
from distributed.comm import connect
from distributed.utils import silence_logging_cmgr

from breakline.adaptive.cluster.host import expect_driver
from breakline.adaptive.cluster.messages import Comm
from breakline.adaptive.errors import ConfigError, explain

CONNECT_SECONDS = 5.0

_ANSWER_SECONDS = 60.0


def locate(scheduler: object) -> tuple[str, Any]:
    """A scheduler's address, and the security settings that a `Client` reached it with."""
    if isinstance(scheduler, str) and scheduler.strip():
        return scheduler.strip(), None
    if not isinstance(scheduler, distributed.Client):
        raise ConfigError(
            f"scheduler is {scheduler!r}; expected a Dask Client, or an address such as "
            "tcp://127.0.0.1:8786."
        )
    client: Any = scheduler
    if client.status != "running":
        raise ConfigError(f"The Dask Client is {client.status}; expected one that is running.")
    return client.scheduler.address, client.security


@asynccontextmanager
async def own_client(address: str, security: Any = None) -> AsyncIterator[Any]:
    """A client on this event loop. The user's own is never touched, so it may be on any loop."""
    client = None
    try:
        try:
            client = distributed.Client(
                address,
                security=security,
                asynchronous=True,
                set_as_default=False,
                timeout=CONNECT_SECONDS,
            )
            with anyio.fail_after(CONNECT_SECONDS + 1):  # Dask's own leaves out the handshake
                await client
        except Exception as error:
            raise ConfigError(
                f"No Dask scheduler answers at {address} ({explain(error)}). Check the address, "
                "which looks like tcp://127.0.0.1:8786, or use --workers for a local cluster."
            ) from None
        yield client
    finally:
        if client is not None:
            with (
                anyio.move_on_after(CONNECT_SECONDS, shield=True),
                silence_logging_cmgr(logging.CRITICAL),  # a traceback, if it was reconnecting
                suppress(OSError),
            ):
                await client.close()


@asynccontextmanager
async def remote_cluster(address: str, security: Any) -> AsyncIterator["_Remote"]:
    async with own_client(address, security) as client:
        yield _Remote(client)


async def invite(client: Any, worker: str) -> str:
    """Have a worker expect one connection, and return the name to ask for."""
    name = f"breakline-{secrets.token_hex(8)}"
    await client.run(expect_driver, name, version("breakline"), workers=[worker])
    return name


async def open_stream(client: Any, address: str, name: str) -> Comm:
    comm = await connect(address, **client.connection_args)
    await comm.write({"op": name, "reply": False})
    return comm


class _Remote:
    expected = 1
    shares_environment = False

    def __init__(self, client: Any) -> None:
        self._client = client
        self._address = client.scheduler.address

    async def workers(self) -> Collection[str]:
        with anyio.fail_after(_ANSWER_SECONDS):
            return list(await self._connected().nthreads())

    async def dial(self, worker: str) -> Comm:
        name = await invite(self._connected(), worker)
        await self._connected().run_on_scheduler(_relay(name, worker))
        return await open_stream(self._client, self._address, name)

    def _connected(self) -> Any:
        if self._client.status != "running":
            raise ConnectionError(f"the connection to {self._address} closed")
        return self._client


def _relay(name: str, worker: str) -> Callable[[Any], Awaitable[None]]:
    """Has the scheduler pass one connection on, since workers are often behind a firewall.

    These are nested functions, which travel whole, so the scheduler needs no breakline.
    """

    async def copy(source: Any, sink: Any) -> None:
        with suppress(OSError):
            while True:
                await sink.write(await source.read())
        with suppress(OSError):
            await sink.close()

    async def install(dask_scheduler: Any) -> None:
        async def accept(comm: Any) -> None:
            del dask_scheduler.handlers[name]
            try:
                onward = await connect(worker, **dask_scheduler.connection_args)
                await onward.write({"op": name, "reply": False})
                await asyncio.gather(copy(comm, onward), copy(onward, comm))
            finally:
                comm.abort()

        dask_scheduler.handlers[name] = accept

    return install
