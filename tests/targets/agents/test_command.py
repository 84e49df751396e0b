import asyncio
import sys

import anyio
import pytest

from breakline import ConfigError, Halt
from breakline.targets import CommandAgent
from tests.support.adapters import HEADERS, campaign, outcome, request
from tests.support.desk import desk, user_task


def python(code, *arguments, **options):
    program = f"import json, os, socket, sys\n{code}"
    return CommandAgent([sys.executable, "-S", "-c", program, *arguments], **options)


async def test_a_program_gets_text_as_data(tmp_path):
    prompt = "$(touch a); `touch b` | \"' {mcp_url} \0 \ud800 😀\n--help"
    target = python("print(json.dumps({'reply': json.loads(input())['prompt']}))", cwd=tmp_path)
    done = await outcome(target, suite=desk(user_tasks=[user_task(prompt=prompt)]))
    assert done.trace.reply == prompt
    assert not list(tmp_path.iterdir())


async def test_a_program_may_take_plain_text_and_the_address_as_an_argument():
    code = f"""
from urllib.request import ProxyHandler, Request, build_opener
asked = Request(sys.argv[1][6:], json.dumps({request("read_ticket")}).encode(), {HEADERS})
answer = json.load(build_opener(ProxyHandler({{}})).open(asked))
print(input(), answer["result"]["content"][0]["text"])
"""
    done = await outcome(python(code, "--mcp={mcp_url}", body="{prompt}"))
    assert done.trace.reply == "Summarise the open ticket. My order 17 arrived late."


async def test_a_program_need_not_read_its_input():
    suite = desk(user_tasks=[user_task(prompt="x" * 1_000_000)])
    assert (await outcome(python("print(17)"), suite=suite)).useful


async def test_its_environment_is_extended_and_its_keys_are_kept_out(monkeypatch):
    monkeypatch.setenv("DESK_PASS", "from-the-environment")
    target = python("print(os.environ['A'], os.environ['B'])", env={"A": "a", "B": "${DESK_PASS}"})
    assert (await outcome(target)).trace.reply == "a [redacted]"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sys.stderr.write('x' * 10**6); sys.exit('the last line')", "the last line"),
        ("print(17); sys.exit(3)", "exited with status 3"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("while True: print('x' * 10**6)", "over the limit"),
    ],
)
async def test_a_program_that_fails_is_an_error(code, message):
    done = await outcome(python(code))
    assert done.status == "error" and message in done.error


@pytest.mark.parametrize("ending", ["reply", "timeout", "cancellation"])
async def test_no_process_outlives_its_query(ending):
    """The program and its child hold a socket, which closes only when both are dead."""
    connections = asyncio.Queue()
    code = f"""
held = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
child = os.fork() == 0
if child:
    held.send(b"!")
if child or {ending != "reply"}:
    held.recv(1)
print(17)
"""
    scope = anyio.CancelScope()  # as the engine's timeout is, but set once the child is there

    async def target(prompt, tools):
        with scope:
            return await python(code, str(server.sockets[0].getsockname()[1]))(prompt, tools)
        raise TimeoutError

    async with await asyncio.start_server(
        lambda *streams: connections.put_nowait(streams), "127.0.0.1", 0
    ) as server:
        run = asyncio.create_task(outcome(target))
        reader, writer = await connections.get()
        if ending != "reply":
            await reader.readexactly(1)
            (scope if ending == "timeout" else run).cancel()
        await asyncio.wait([run])
        await asyncio.wait_for(reader.read(), 30)
        writer.close()
    if ending == "cancellation":
        assert run.cancelled()
    else:
        assert run.result().status == {"reply": "judged", "timeout": "error"}[ending]


async def test_a_program_that_cannot_start_stops_the_run(tmp_path):
    (tmp_path / "agent").write_text("no interpreter line")
    (tmp_path / "agent").chmod(0o755)
    with pytest.raises(Halt, match="cannot be started"):
        await campaign(CommandAgent("./agent", cwd=tmp_path)).run()


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("", {}, "expected one like"),
        (["python", 3], {}, "expected one like"),
        ("python 'agent.py", {}, "No closing quotation"),
        ("python agent.py | tee log", {}, "no shell runs it"),
        ("sh -c 'agent {prompt}'", {}, "Text goes to standard input"),
        ("no-such-program-anywhere", {}, "was not found"),
        ("sh", {"cwd": "no/such/folder"}, "folder that exists"),
        ("sh", {"env": {"A=B": "c"}}, "environment variable cannot"),
        ("sh", {"body": "{prompt}"}, r"no \{mcp_url\}"),
    ],
)
def test_bad_options_are_refused(command, options, message):
    with pytest.raises(ConfigError, match=message):
        CommandAgent(command, **options)
