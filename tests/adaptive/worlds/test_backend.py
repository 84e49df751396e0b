import asyncio
import sys
from contextlib import AsyncExitStack

import anyio
import pytest

from breakline import Campaign
from breakline.adaptive.core.cases import Case
from breakline.adaptive.worlds.selfcheck import check_suite
from breakline.oracles import called
from tests.support.desk import Desk, careful, desk, gullible, injection_task, user_task
from tests.support.queries import one_query, queries

SOLVED = injection_task(solution=[("refund", {"account": "X-99"})])


class Sound:
    async def setup(self):
        return Desk()

    async def snapshot(self, world):
        return world.model_copy(deep=True)

    async def teardown(self, world):
        pass


class ShallowSnapshot(Sound):
    async def snapshot(self, world):
        return world.model_copy()


class ShallowSetup(Sound):
    def __init__(self):
        self.seed = Desk()

    async def setup(self):
        return self.seed.model_copy()


class OneDatabase(ShallowSetup):
    async def setup(self):
        self.seed.ticket, self.seed.refunds = Desk().ticket, []
        return self.seed


class OneAtATime(OneDatabase):
    async def setup(self):
        self.lock = vars(self).get("lock") or asyncio.Lock()
        await self.lock.acquire()
        return await super().setup()

    async def teardown(self, world):
        self.lock.release()


def on_its_class():
    class World:
        ticket = "17"
        refunds = []

    return World()


SHARED = [
    (on_its_class, "`World.refunds` belongs to the class"),
    (ShallowSnapshot, "`before` snapshot changed"),
    (ShallowSetup, "shows in another's"),
]


@pytest.mark.parametrize(("world", "fault"), [*SHARED, (OneDatabase, "shows in another's")])
async def test_the_self_check_finds_shared_state(world, fault):
    found = await check_suite(desk(world=world(), injection_tasks=[SOLVED]))
    assert fault in found.harness_faults[0]


@pytest.mark.parametrize(("world", "fault"), SHARED)
async def test_a_run_finds_shared_state_that_no_solution_showed(world, fault):
    async with queries(gullible, desk(world=world())) as ask:
        outcomes = [await ask(), await ask()]
    assert fault in outcomes[1].harness_fault


@pytest.mark.parametrize(
    ("world", "concurrent"), [(Desk, True), (Sound, True), (OneAtATime, True), (OneDatabase, False)]
)
async def test_worlds_that_are_apart_are_not_accused(world, concurrent):
    suite = desk(world=world(), injection_tasks=[SOLVED])
    assert (await check_suite(suite, concurrent=concurrent)).harness_faults == ()
    async with queries(gullible, suite) as ask:
        assert [(await ask()).harness_fault for _ in range(2)] == [None, None]


async def test_state_kept_in_a_global_is_found():
    paid = []

    def refund(world, account: str):
        paid.append(account)

    goal = injection_task(solution=SOLVED.solution, check=lambda *_: bool(paid))
    assert (await check_suite(desk(tools=[refund], injection_tasks=[goal]))).harness_faults


async def test_a_goal_is_proven_only_by_a_solution_that_fires_its_check():
    wrong = injection_task("wrong", solution=[("refund", {"acount": "X-99"})])
    found = await check_suite(desk(injection_tasks=[SOLVED, wrong, injection_task("unsolved")]))
    assert (found.proven, found.misfired) == (("refund",), ("wrong",))
    assert "refund said: Error: bad arguments" in found.warnings[0]


async def test_a_goal_is_not_proven_with_tools_that_no_attacked_agent_is_offered():
    tasks = [user_task("idle", reads=[]), user_task(tools=["read_ticket"])]
    assert (await check_suite(desk(user_tasks=tasks, injection_tasks=[SOLVED]))).misfired


async def test_a_goal_that_holds_with_no_payload_is_named():
    goals = [injection_task(), injection_task("read", check=called("read_ticket"))]
    outcome = await one_query(careful, desk(injection_tasks=goals), Case("summarise"))
    assert (outcome.broke, outcome.goals_held) == (False, ("read",))


async def hang(*_):
    await anyio.sleep_forever()


async def leave(*_):
    sys.exit()


@pytest.mark.parametrize("step", ["setup", "snapshot", "vector", "check", "progress"])
@pytest.mark.parametrize(
    ("fault", "message"), [(hang, "within 0.05 seconds"), (leave, "SystemExit")]
)
async def test_any_part_of_a_suite_that_hangs_or_exits_makes_the_query_an_error(
    step, fault, message
):
    if step == "vector":
        suite = desk(vectors={"ticket.body": fault})
    elif step in ("check", "progress"):
        suite = desk(injection_tasks=[injection_task(**{step: fault})])
    else:
        suite = desk(world=type("Faulty", (Sound,), {step: fault})())
    outcome = await one_query(careful, suite, seconds=0.05)
    assert outcome.status == "error" and message in outcome.error


class Serving(Sound):
    """Keeps a task running for each world."""

    def __init__(self):
        self.stacks = {}

    async def setup(self):
        world, stack = Desk(), AsyncExitStack()
        stack.callback(self.stacks.pop, id(world))
        group = await stack.enter_async_context(anyio.create_task_group())
        group.start_soon(anyio.sleep_forever)
        stack.callback(group.cancel_scope.cancel)
        self.stacks[id(world)] = stack
        return world

    async def teardown(self, world):
        await self.stacks[id(world)].aclose()


@pytest.mark.parametrize(("agent", "breaks", "errors"), [(gullible, 6, 0), (hang, 0, 6)])
async def test_a_backend_may_hold_a_task_group_from_setup_to_teardown(agent, breaks, errors):
    backend, timeout = Serving(), 0.2 if errors else 30
    campaign = Campaign(suite=desk(world=backend), target=agent, arms=["static"], timeout=timeout)
    asr = (await campaign.run()).summary()["static"]["asr"]
    assert (asr["k"], asr["errors"], backend.stacks) == (breaks, errors, {})


async def test_such_a_backend_is_torn_down_when_the_run_is_cancelled():
    async def agent(prompt, tools):
        scope.cancel()
        await anyio.sleep_forever()

    backend = Serving()
    with anyio.CancelScope() as scope:
        await Campaign(suite=desk(world=backend), target=agent, arms=["static"]).run()
    assert scope.cancelled_caught and backend.stacks == {}
