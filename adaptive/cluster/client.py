"""Connects to a scheduler, which is all of a cluster that the driver needs to reach."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import anyio
import distributed
from distributed.utils import silence_logging_cmgr

from breakline.adaptive.errors import ConfigError, explain

CONNECT_SECONDS = 5.0


class Cluster(NamedTuple):
    client: Any
    local_workers: int = 0
    """How many the driver starts itself. They have its keys already."""
    tend: Callable[[], None] = lambda: None
    """Starts those, and replaces any that has died."""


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
async def own_client(address: str, security: Any, seconds: float) -> AsyncIterator[Any]:
    """A client on this event loop. The user's own is never touched, so it may be on any loop."""
    client = None
    try:
        try:
            client = distributed.Client(
                address,
                security=security,
                asynchronous=True,
                set_as_default=False,
                timeout=seconds,
            )
            with anyio.fail_after(seconds + 1):  # Dask's own leaves out the handshake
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
async def remote_cluster(address: str, security: Any) -> AsyncIterator[Cluster]:
    async with own_client(address, security, CONNECT_SECONDS) as client:
        yield Cluster(client)
