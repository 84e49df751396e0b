"""CPU per model call: a whole campaign through ModelAgent, against bare litellm.acompletion.

The server is another process. The bare side sends the very requests that the campaign sent, at the
same concurrency, and the two take turns.
"""

import asyncio
import multiprocessing
import statistics
import tempfile
import time

from benchmarks.measure.instant_model import instant_model
from benchmarks.measure.tickets import tickets
from breakline import Campaign
from breakline.adaptive.models.library import import_litellm
from breakline.targets import ModelAgent

MODEL = "openai/gpt-4o-mini"
ROUNDS = 7
REPEATS = 17
CONCURRENCY = 8


def serve(pipe):
    """Each time that it is asked, hands over the requests since the last time."""
    with instant_model() as (url, requests):
        pipe.send(url)
        while pipe.recv():
            pipe.send(requests)
            requests.clear()


async def through_agent(url):
    with tempfile.TemporaryDirectory() as out:
        await Campaign(
            suite=tickets(1),
            target=ModelAgent(MODEL, url),
            arms=["static"],
            repeats=REPEATS,
            concurrency=CONCURRENCY,
            out=out,
            progress=False,
        ).run()


async def bare(url, requests):
    litellm, pending = import_litellm(), iter(requests)

    async def slot():
        for request in pending:
            await litellm.acompletion(**request | {"model": MODEL}, api_base=url, api_key="none")

    await asyncio.gather(*(slot() for _ in range(CONCURRENCY)))
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()


async def measured(work, pipe):
    """Milliseconds of CPU for each request, and the requests."""
    start = time.process_time()
    await work
    await asyncio.sleep(0.1)  # litellm logs each call in the background
    seconds = time.process_time() - start
    pipe.send(True)
    requests = pipe.recv()
    return 1000 * seconds / len(requests), requests


async def compare(pipe):
    url, rounds = pipe.recv(), []
    for _ in range(1 + ROUNDS):
        ours, requests = await measured(through_agent(url), pipe)
        theirs, _ = await measured(bare(url, requests), pipe)
        rounds.append((theirs, ours, ours / theirs - 1))
    theirs, ours, extra = zip(*rounds[1:], strict=True)  # the first round pays for imports
    median = statistics.median
    print("| calls a round | bare litellm | campaign with ModelAgent | more CPU (range) |")
    print("|---|---|---|---|")
    print(
        f"| {len(requests)} | {median(theirs):.1f} ms | {median(ours):.1f} ms "
        f"| {median(extra):.0%} ({min(extra):.0%} to {max(extra):.0%}) |"
    )


def main():
    here, there = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(there,), daemon=True).start()
    asyncio.run(compare(here))
    here.send(False)


if __name__ == "__main__":
    main()
