"""Runs an MCP server, and ends all that it started. Usage: `python keeper.py LIMIT COMMAND...`

The SDK ends only a server's process group, and only if the server does not exit by itself. On Linux
this process adopts every orphan below it, so not even a daemon gets away. It imports nothing of
ours, so that it starts quickly.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36


def keep(max_bytes: int, words: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM, 0, 0, 0)
    try:
        server = subprocess.Popen(words, stdout=subprocess.PIPE)
        passing = threading.Thread(target=_pass_on, args=[server.stdout, max_bytes], daemon=True)
        passing.start()
        while os.wait()[0] != server.pid:
            pass
        passing.join(0.2)  # for its last words; a child may hold the pipe open
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        while children := list(_children()):  # as each dies, its own become ours
            for child in children:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
        os.killpg(os.getpid(), signal.SIGKILL)


def _pass_on(messages: IO[bytes], max_bytes: int) -> None:
    """The SDK would hold a line of any length in memory."""
    while 0 < len(line := messages.readline(max_bytes + 1)) <= max_bytes:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    if line:
        print(f"A message is over the limit of {max_bytes:,} bytes.", file=sys.stderr, flush=True)
        os.kill(os.getpid(), signal.SIGTERM)


def _children() -> Iterator[int]:
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(status.name)


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2:])
