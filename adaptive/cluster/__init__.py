"""Runs queries on Dask workers. Strategies, the ledger and the store stay with the driver.

A Dask task runs batches of queries. Dask runs a task again when its worker dies, so a task holds no
query itself: it claims them from the driver, which honours each task's key once.
"""

from functools import partial
from importlib.util import find_spec

from breakline.adaptive.engine.query import Executor
from breakline.adaptive.errors import ConfigError, how_to_install

__all__ = ["on_cluster"]

MAX_WORKERS = 256


def on_cluster(workers: int | None, scheduler: object) -> Executor:
    """That many local workers, or else a cluster given by its address or its `Client`."""
    if workers is not None and scheduler is not None:
        raise ConfigError("Give workers for a local cluster, or scheduler for your own; not both.")
    if workers is not None and workers > MAX_WORKERS:
        raise ConfigError(f"workers is {workers:,}; expected at most {MAX_WORKERS}, one a core.")
    if find_spec("distributed") is None:
        raise ConfigError(f"Workers need Dask. {how_to_install('cluster')}")
    from breakline.adaptive.cluster.client import locate, remote_cluster
    from breakline.adaptive.cluster.local import local_cluster
    from breakline.adaptive.cluster.pool import on_workers

    if workers is not None:
        return partial(on_workers, partial(local_cluster, workers))
    return partial(on_workers, partial(remote_cluster, *locate(scheduler)))
