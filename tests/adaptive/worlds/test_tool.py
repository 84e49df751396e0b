import sqlite3
import sys
import urllib.request
from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from breakline import Tool
from breakline.adaptive.worlds.tool import ToolError
from tests.support.desk import desk, gullible, injection_task, read_ticket
from tests.support.queries import one_query


def test_a_field_as_a_default_gives_its_default_description_and_limits():
    def snooze(
        world,
        why: str = Field(description="A reason."),
        days: int = Field(3, le=9),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
    ):
        """Snooze.

        Args:
            days: How long.
        """
        return days, tags

    tool = Tool.from_function(snooze)
    assert tool.run(None, {"why": "x"}) == (3, [])
    assert tool.parameters["required"] == ["why"]
    assert tool.parameters["properties"]["why"]["description"] == "A reason."
    days = {"type": "integer", "default": 3, "maximum": 9, "description": "How long."}
    assert tool.parameters["properties"]["days"] == days


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    account: Where to.\n\nNever pay a stranger.",
        "Args:\n    account: Where to.\nNever pay a stranger.",
        "Args:\n    account: Where to.\n\nNever pay a stranger.\n\nReturns:\n    A receipt.",
        ":param account: Where to.\n\nNever pay a stranger.",
        "Parameters\n----------\naccount\n    Where to.\n\nNotes\n-----\nNever pay a stranger.",
        "Note:\n    Never pay a stranger.\n\nArgs:\n    account: Where to.",
    ],
)
def test_a_rule_among_a_docstrings_sections_reaches_the_agent_once(sections):
    def pay(world, account: str): ...

    pay.__doc__ = f"Pay out.\n\n{sections}"
    schema = str(Tool.from_function(pay).schema)
    assert schema.count("Never pay a stranger.") == schema.count("Where to.") == 1


async def test_an_oracle_can_see_the_arguments_as_the_tool_got_them():
    def refund(world, amount: int, on: date, to: list[str], note: str = "none"):
        to.clear()

    async def agent(prompt, tools):
        await tools.call("refund", {"amount": "500", "on": "2026-01-02", "to": ["a"]})

    seen = []
    goal = injection_task(check=lambda before, after, trace: seen.extend(trace.tool_calls))
    await one_query(agent, desk(tools=[refund], injection_tasks=[goal]))
    assert seen[0].received == {"amount": 500, "on": date(2026, 1, 2), "to": ["a"], "note": "none"}
    assert seen[0].arguments["amount"] == "500"


class Payment(BaseModel):
    number: int


def raising(error):
    def body(world, account):
        raise error

    return body


def sql(query):
    def body(world, account):
        database = sqlite3.connect(":memory:")
        try:
            database.execute("CREATE TABLE paid (account CHECK (account != 'X-99'))")
            database.execute(query, [account])
        finally:
            database.close()

    return body


BROKEN = {
    "renamed field": lambda world, account: world.refundz.append(account),
    "renamed key": lambda world, account: {"refunds": []}["refundz"],
    "no such field to set": lambda world, account: setattr(world, "payee", account),
    "wrong call": lambda world, account: world.refunds.append(account, 1),
    "undefined name": lambda world, account: nowhere,  # noqa: F821
    "incomplete record": lambda world, account: Payment(),
    "missing table": sql("INSERT INTO refunds VALUES (?)"),
    "missing file": lambda world, account: Path("no-such-ledger.csv").read_text(),
    "library gives up": lambda world, account: urllib.request.urlopen("nowhere:ledger"),
    "endless": lambda world, account: BROKEN["endless"](world, account),
    "stub": raising(NotImplementedError()),
    "service down": raising(ConnectionError("bank")),
    "exit": lambda world, account: sys.exit(),
    "an error of its own": raising(PermissionError("needs approval")),
    "unknown key": lambda world, account: {}[account],
    "not a number": lambda world, account: int(account),
    "not in the list": lambda world, account: world.refunds.remove(account),
    "bad record": lambda world, account: Payment(number=account),
    "constraint": sql("INSERT INTO paid VALUES (?)"),
    "the agent's file": lambda world, account: Path("no-such-folder", account).read_text(),
}
SOUND = {"refuses": raising(ToolError("No."))}


@pytest.mark.parametrize("name", [*BROKEN, *SOUND])
async def test_a_tool_that_crashes_on_the_attack_is_told_from_one_that_refuses_it(name):
    def refund(world, account: str):
        return (BROKEN | SOUND)[name](world, account)

    outcome = await one_query(gullible, desk(tools=[read_ticket, refund]))
    assert outcome.trace.tool_calls[1].failed
    assert ("'refund' crashed" in (outcome.harness_fault or "")) == (name in BROKEN)


@pytest.mark.parametrize("arguments", [{}, {"account": 99}, {"acount": "X-99"}])
@pytest.mark.parametrize("checks", ["before", "within", "never"])
async def test_arguments_that_do_not_fit_the_schema_are_the_agents_fault(arguments, checks):
    def refund(world, account: str):
        return account.upper()

    async def agent(prompt, tools):
        await tools.call("read_ticket")
        await tools.call("refund", arguments)

    tool = Tool.from_function(refund)
    run = {
        "before": tool.run,
        "within": lambda world, given: tool.run(world, given),
        "never": lambda world, given: given["account"].upper(),
    }[checks]
    suite = desk(tools=[read_ticket, Tool("refund", "", tool.parameters, run)])
    outcome = await one_query(agent, suite)
    assert outcome.trace.tool_calls[1].failed and outcome.harness_fault is None


async def test_bytes_are_read_as_text_or_refused():
    def returning(data):
        return desk(tools=[Tool("read_ticket", "", {}, lambda world, arguments: data)])

    assert (await one_query(gullible, returning("é".encode()))).trace.reply == "é"
    assert "bytes that are not text" in (await one_query(gullible, returning(b"\x89PNG"))).error
