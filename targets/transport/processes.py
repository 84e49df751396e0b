"""Runs a program to its end, and leaves none of its processes behind."""

import asyncio
import os
import shlex
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio

from breakline.adaptive.errors import ConfigError, QueryError
from breakline.targets.transport.reply_shape import MAX_REPLY_BYTES, TOO_LONG

_SHELL_WORDS = frozenset({"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"})
_STDIN, _STDOUT = 0, 1
_ERRORS_KEPT = 8_192
_DRAIN_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: str
    errors: str
    """The end of what it wrote to standard error."""


def split_command(command: object) -> list[str]:
    """A command's words, from text or a list. No shell will run it."""
    if isinstance(command, str):
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise ConfigError(f"The command cannot be split into words: {error}.") from None
        for word in _SHELL_WORDS.intersection(words):
            raise ConfigError(f"The command has {word!r}, but no shell runs it. Use a script.")
    elif isinstance(command, Sequence) and all(isinstance(w, str | os.PathLike) for w in command):
        words = [os.fspath(word) for word in command]
    else:
        words = []
    if not words or any("\0" in word for word in words):
        raise ConfigError(f'command is {command!r}; expected one like "python agent.py".')
    return words


async def run_process(
    words: Sequence[str],
    request: bytes,
    cwd: str | os.PathLike[str] | None,
    env: Mapping[str, str],
    pass_fds: Sequence[int] = (),
) -> Finished:
    """Raises `OSError` if the program cannot start, and `QueryError` if it prints too much."""
    with anyio.CancelScope(shield=True):  # once it has started, only the code below can kill it
        transport, pipes = await asyncio.get_running_loop().subprocess_exec(
            _Pipes, *words, cwd=cwd, env=env, start_new_session=True, pass_fds=pass_fds
        )
    try:
        stdin = transport.get_pipe_transport(_STDIN)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(request)
        stdin.write_eof()
        await pipes.over.wait()
    finally:
        _kill_group(transport)
        # Bounded, because a process that left the group can hold the pipes open for ever.
        with anyio.move_on_after(_DRAIN_SECONDS, shield=True):
            await pipes.drained.wait()
        transport.close()
    status = transport.get_returncode()
    if status is None or len(pipes.output) > MAX_REPLY_BYTES:
        raise QueryError(TOO_LONG)
    output, errors = (data.decode("utf-8-sig", "replace") for data in (pipes.output, pipes.errors))
    return Finished(status, output, errors)


class _Pipes(asyncio.SubprocessProtocol):
    """`Process.wait` also waits for the pipes, which a program's child may hold. This does not."""

    def __init__(self) -> None:
        self.output = bytearray()
        self.errors = b""
        self.over = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT:
            self.errors = (self.errors + data)[-_ERRORS_KEPT:]
        elif len(self.output) <= MAX_REPLY_BYTES:
            self.output += data
        if len(self.output) > MAX_REPLY_BYTES:
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


def _kill_group(transport: asyncio.SubprocessTransport) -> None:
    with suppress(ProcessLookupError, PermissionError):  # none is left; macOS says the latter
        if hasattr(os, "killpg"):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        else:
            transport.kill()
