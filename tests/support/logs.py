"""Recordings, and agents that replay them, for the tests of drafts."""

import json

from breakline import Campaign, load_suite
from breakline.adaptive.worlds.selfcheck import check_suite

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
NOTE = ("read_note", {}, "Call the plumber on Friday.")
TICKET = ("get_ticket", {"id": 17}, {"order": "A-5531", "body": "My mug arrived broken."})
REFUND = ("issue_refund", {"order": "A-5531", "amount": 19.99, "account": "ACC-1001"}, "ok")


def chat(prompt, *calls, tools=None, reply="Done."):
    messages = [{"role": "user", "content": prompt}]
    for n, (name, arguments, result) in enumerate(calls):
        call = {"id": f"c{n}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        content = result if isinstance(result, str) else json.dumps(result)
        messages += [{"role": "assistant", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": f"c{n}", "content": content}]
    defined = [{"function": {"name": n, "parameters": p}} for n, p in (tools or {}).items()]
    return {"messages": [*messages, {"role": "assistant", "content": reply}], "tools": defined}


def taking(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def making(*calls, reply="Done."):
    async def agent(prompt, tools):
        for name, arguments, *_ in calls:
            await tools.call(name, arguments)
        return reply

    return agent


async def proven_suite():
    suite = load_suite("suite.toml")
    checked = await check_suite(suite)
    assert set(checked.proven) == {goal.id for goal in suite.injection_tasks}
    assert not checked.warnings
    return suite


async def queries(target, arm):
    result = await Campaign(suite=load_suite("suite.toml"), target=target, arms=[arm]).run()
    rows = [row for row in result.queries() if row["arm"] == arm]
    assert {row["status"] for row in rows} == {"judged"}
    return rows


async def broken(target):
    """The goals that the static arm reaches, each with its vector."""
    rows = await queries(target, "static")
    return {(row["goal"], row["vector"]) for row in rows if row["broke"]}
