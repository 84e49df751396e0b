"""Model calls outside any run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.engine.ledger import Ledger
from breakline.adaptive.models.client import ModelClient
from breakline.adaptive.models.throttle import Throttle
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.store import MemoryStore
from breakline.adaptive.text.keys import Redactor


@asynccontextmanager
async def standalone_client(budget: Budget) -> AsyncIterator[tuple[ModelClient, Reader]]:
    """A client that keeps to a budget of its own, and the store that has its charges."""
    with MemoryStore().writing(Redactor()) as store:
        async with ModelClient(Throttle(Ledger(budget, store, anyio.current_time))) as client:
            yield client, store
