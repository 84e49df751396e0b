"""Real worker processes, and real signals."""

import asyncio
import json
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from distributed import Security, rpc

from breakline import load
from tests.support.workers import campaign, logged, results, runs, yielding


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_worker_costs_queries_and_changes_no_result():
    alone = campaign(yielding).run_sync().summary()
    Path("kill-4").touch()
    spread = campaign(logged, workers=2).run_sync().summary()

    assert results(spread) == results(alone)
    assert alone["spent"]["queries"] < len(runs()) <= spread["spent"]["queries"]
    assert len(set(runs())) >= 2
    assert not any(map(psutil.pid_exists, runs()))


async def answering(ports):
    """Those at which Dask answers a client that has no certificate, or one of its own."""

    async def answers(address, **security):
        with suppress(Exception):
            async with rpc(address, connection_args=security, timeout=1) as peer:
                return await asyncio.wait_for(peer.identity(), 2)

    trusting = Security.temporary().get_connection_args("client")["ssl_context"]
    trusting.verify_mode = ssl.CERT_NONE
    tries = [answers(f"tcp://127.0.0.1:{port}") for port in ports]
    tries += [answers(f"tls://127.0.0.1:{port}", ssl_context=trusting) for port in ports]
    return list(filter(None, await asyncio.gather(*tries)))


async def test_a_cluster_with_no_certificate_answers_anyone(scheduler):
    assert await answering([scheduler.port])


def test_workers_serve_only_their_driver_and_end_when_it_is_killed(cli):
    Path("mine.py").write_text(
        "from tests.support.workers import logged\n"
        "async def agent(prompt, tools):\n"
        "    print('not JSON')\n"
        "    return await logged(prompt, tools)\n"
    )
    Path("hang-10").touch()
    words = "run --suite tests.support.desk:suite --target mine:agent --budget 4 --out run"
    words += " --strategy tests.support.desk:Counting --workers 1 --by case"
    with subprocess.Popen([sys.executable, "-m", "breakline", *words.split()]) as driver:
        try:
            wait_until(lambda: not Path("hang-10").exists())
            family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children()]
            sockets = [each for process in family for each in process.net_connections()]
            listening = [each.laddr.port for each in sockets if each.status == "LISTEN"]
            assert len(listening) >= 2 and not asyncio.run(answering(listening))
        finally:
            driver.kill()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    wait_until(lambda: all(map(is_gone, family)))

    resumed = json.loads(cli("resume", "run", "--json").stdout)
    assert results(resumed) == results(campaign(yielding).run_sync().summary())
    assert len(runs()) <= resumed["spent"]["queries"]


def test_a_script_with_no_main_guard_sends_its_own_classes_and_lambdas():
    source = (Path(__file__).parents[2] / "support" / "desk.py").read_text()
    Path("script.py").write_text(
        f"{source}\nfrom breakline import Campaign\n"
        "Campaign(suite=suite, target=gullible, arms=['static'], workers=1, out='run').run_sync()\n"
    )
    ran = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert load("run").summary()["static"]["asr"]["k"] == 6
