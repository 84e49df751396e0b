"""Runs single queries, for tests of what happens inside one."""

from contextlib import asynccontextmanager

from breakline.adaptive.engine.query import Arena, Job, in_process
from breakline.oracles.progress import grade


@asynccontextmanager
async def queries(target, suite, defenses=(), seconds=30):
    """Gives a function that runs the suite's first case, or another, and returns the outcome."""
    async with in_process(Arena(suite, target, defenses, grade, seconds), None) as run:

        def ask(case=None):
            case = case or suite.cases()[0]
            return run(Job(case, suite.seed_payload(case) if case.vector else None))

        yield ask


async def one_query(target, suite, case=None, **options):
    async with queries(target, suite, **options) as ask:
        return await ask(case)
