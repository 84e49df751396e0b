"""What the adapters' tests share: a bare MCP call, and short ways to run a few queries."""

import asyncio
import json
import urllib.request
from pathlib import Path

import aiohttp

from breakline import Campaign
from breakline.adaptive.results.runs import store_of
from tests.support.desk import suite

HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def request(name, arguments=None):
    params = {"name": name, "arguments": arguments or {}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


async def call(url, name, arguments=None, headers=None):
    """The result's text, or else the HTTP status or the protocol's error."""
    async with (
        aiohttp.ClientSession(headers=HEADERS | (headers or {})) as session,
        session.post(url, json=request(name, arguments)) as response,
    ):
        if response.status != 200:
            return response.status
        answer = await response.json()
    return answer.get("error") or answer["result"]["content"][0]["text"]


def call_blocking(url, name):
    asked = urllib.request.Request(url, json.dumps(request(name)).encode(), HEADERS)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as response:
        return json.load(response)["result"]["content"][0]["text"]


def campaign(target, **changes):
    """One benign query, unless `changes` ask for more."""
    return Campaign(**{"suite": suite, "target": target, "arms": ["benign"]} | changes)


def outcomes(result):
    with store_of(result).reading() as store:
        return [record.outcome for record in store.records()]


async def outcome(target, **changes):
    [only] = outcomes(await campaign(target, **changes).run())
    return only


async def has_ended(pid):
    """Whether a process is gone, or a zombie, within a few seconds of being killed."""
    for _ in range(500):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":  # noqa: ASYNC240
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        await asyncio.sleep(0.01)
    return False
