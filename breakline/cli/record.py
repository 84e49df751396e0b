"""`breakline record`."""

import argparse
import asyncio
import os
import shlex
import shutil
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.models.network import loopback_unproxied
from breakline.adaptive.text.display import one_line, visible
from breakline.adaptive.text.numbers import count
from breakline.cli import INCONCLUSIVE, OK
from breakline.targets.transport.gateway import serving
from breakline.targets.transport.providers import base_urls
from breakline.targets.transport.recorder import Recorder

_REAL = "The program runs as it is: its tools are real, and so are its model calls."
_WHY_NONE = """\
No model call came through. The program may:
- set its own address, in its code, its settings or a .env file that overrides the environment. \
Have it use OPENAI_BASE_URL, ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL.
- run in a container, or ask a service that was already running, which has none of those variables.
- use another API, such as Bedrock, Vertex AI, Azure OpenAI's deployments or a WebSocket.
- have ended before it called a model."""
_GRACE_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="the recording to write or add to"
    )
    parser.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="-- COMMAND",
        help="your program; without one, print the addresses and serve until Ctrl-C",
    )


def main(args: argparse.Namespace) -> int:
    """Returns the program's own status, unless that is 0 and a call could not be written."""
    command = args.command[args.command[:1] == ["--"] :]
    if command and shutil.which(command[0]) is None:
        raise ConfigError(f"The program {command[0]!r} was not found, or is not executable.")
    recorder = Recorder(args.out, os.environ)
    _say(f"Recording to {args.out}. {_REAL}")
    try:
        status = asyncio.run(_record(recorder, command))
    finally:
        with suppress(OSError):  # `lost` has it
            recorder.file.close()
    _report(recorder, args.out)
    return status or (INCONCLUSIVE if recorder.lost else OK)


async def _record(recorder: Recorder, command: list[str]) -> int:
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{recorder.token}"
    variables = base_urls(address, recorder.gateway.environ)
    signals: asyncio.Queue[int] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda got, _: loop.call_soon_threadsafe(signals.put_nowait, got))
    try:
        async with serving(recorder.answer, listener):
            if command:
                return await _run(command, variables | loopback_unproxied(), signals)
            print(
                *(f"export {name}={url}" for name, url in variables.items()), sep="\n", flush=True
            )
            _say("Start your program with these variables. Ctrl-C ends the recording.")
            await signals.get()
            return OK
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        await recorder.gateway.close()


async def _run(command: list[str], variables: dict[str, str], signals: asyncio.Queue[int]) -> int:
    """The program keeps the terminal, and decides for itself what Ctrl-C means."""
    program = await asyncio.create_subprocess_exec(*command, env=os.environ | variables)

    async def pass_on() -> None:
        while number := await signals.get():
            if number != signal.SIGINT or not _has_the_terminal():  # which tells the program too
                await asyncio.sleep(_GRACE_SECONDS)  # it may have been sent to the whole group
                with suppress(ProcessLookupError):
                    program.send_signal(number)

    passing = asyncio.create_task(pass_on())
    status = await program.wait()
    passing.cancel()
    return status if status >= 0 else 128 - status


def _has_the_terminal() -> bool:
    try:
        with open(os.ctermid()) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
    except AttributeError:  # Windows, where Ctrl-C goes to all that share the console
        return True


def _report(recorder: Recorder, path: Path) -> None:
    if recorder.others:
        others = one_line(", ".join(sorted(recorder.others)), 400)
        _say(f"Not recorded, since they are not model calls in a format that is read: {others}.")
    if recorder.lost:
        _say(f"{count(len(recorder.lost), 'call')} could not be written: {recorder.lost[0]}")
    if recorder.failed:
        _say(f"{count(recorder.failed, 'model call')} failed or got no whole answer.")
    if recorder.answered:
        _say(f"Recorded {count(recorder.answered, 'model call')} in {path}.")
        _say(f"Next: breakline init my-tests --from {shlex.quote(str(path))}")
    elif not (recorder.failed or recorder.lost):
        _say(_WHY_NONE)


def _say(text: str) -> None:
    """On standard error, since standard output is the program's."""
    print(f"breakline: {visible(text)}", file=sys.stderr, flush=True)
