"""Campaigns and their results, in a real Jupyter kernel."""

from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

QUICKSTART = Path(__file__).parents[3] / "examples" / "quickstart.ipynb"
SETUP = """
import asyncio
from breakline import Budget, Campaign
from tests.support import desk

def campaign_of(target=desk.gullible, name="desk", **changes):
    return Campaign(suite=desk.desk(name=name), target=target, by="case", **changes)

def hanging_after(queries):
    left = iter(range(queries))
    async def agent(prompt, tools):
        if next(left, None) is None:
            await asyncio.Event().wait()
        return await desk.gullible(prompt, tools)
    return agent
"""


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    manager, client = start_new_kernel(cwd=tmp_path_factory.mktemp("kernel"), startup_timeout=120)

    def execute(code, interrupt_at=None):
        """Run a cell, and return its outputs. Interrupt it once it shows `interrupt_at`."""
        outputs = []

        def watch(message):
            nonlocal interrupt_at
            if message["msg_type"] not in ("status", "execute_input"):
                outputs.append(message["content"])
                if interrupt_at and interrupt_at in str(message["content"]):
                    interrupt_at = None
                    manager.interrupt_kernel()

        client.execute_interactive(code, output_hook=watch, timeout=120, stop_on_error=False)
        return outputs

    assert execute(SETUP) == []
    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def value(outputs):
    assert "data" in outputs[-1], outputs[-1]
    return outputs[-1]["data"]["text/plain"]


@pytest.mark.parametrize("start", ["await campaign.run()", "campaign.run_sync()"])
def test_a_run_shows_progress_and_then_its_result(cell, start):
    *progress, result = cell(f"campaign = campaign_of(arms=['static'])\n{start}")
    assert "100%, 6 breaks, 0 errors" in progress[-1]["data"]["text/html"]
    assert len({output["transient"]["display_id"] for output in progress}) == 1
    assert "Static payloads broke 6 of 6 cases." in result["data"]["text/html"]
    assert value([result]) == "<Result of 'desk'. Static payloads broke 6 of 6 cases.>"


@pytest.mark.parametrize("start", ["await campaign.run()", "campaign.run_sync()"])
def test_an_interrupt_keeps_the_partial_result(cell, start):
    made = "campaign = campaign_of(hanging_after(4), arms=['static'], concurrency=1)"
    outputs = cell(f"{made}\n{start}", interrupt_at="66%, 4 breaks")  # so progress is live, too
    assert outputs[-1]["ename"] in ("KeyboardInterrupt", "CancelledError")
    kept = "s = campaign.result.summary(); s['stop_reason'], s['static']['asr']['n']"
    assert value(cell(kept)) == "('interrupted', 4)"


def test_two_campaigns_run_at_once_each_with_its_own_progress(cell):
    *progress, last = cell("""
both = asyncio.Barrier(2)
async def agent(prompt, tools):
    await both.wait()
    return "17"
runs = [campaign_of(agent, name, arms=["benign"]).run() for name in ("one", "two")]
[result.summary()["benign"]["utility"]["k"] for result in await asyncio.gather(*runs)]
""")
    final = {output["transient"]["display_id"]: value([output]) for output in progress}
    assert sorted(text.split(",")[0] for text in final.values()) == ["one: 1 query", "two: 1 query"]
    assert value([last]) == "[1, 1]"


def test_events_stream_in_a_cell(cell):
    code = "[event.broke async for event in campaign_of(arms=['static']).events()]"
    assert value(cell(code)) == str([True] * 6)


def test_the_quick_start_runs(tmp_path):
    notebook = nbformat.read(QUICKSTART, as_version=4)
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for each in notebook.cells for output in each.get("outputs", ())]
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    for words in ("Queries to break", "World diff", "Cases that changed", 'class="dataframe"'):
        assert words in shown
    assert (tmp_path / "report.html").is_file()
