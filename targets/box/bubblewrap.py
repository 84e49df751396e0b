"""Runs one program under bubblewrap, within limits, with two ports that lead out to us."""

import asyncio
import json
import os
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import anyio

from breakline.adaptive.errors import Halt, QueryError
from breakline.adaptive.text.display import one_line
from breakline.targets.box.mounts import SYSTEM_PATH, Mounts
from breakline.targets.box.proxy import Proxy
from breakline.targets.transport.processes import Finished, run_process

PROJECT, HOME = "/sandbox/project", "/sandbox/home"
MAX_PROCESSES = 1_000

_PROXY_PORT, _MODEL_PORT = 61080, 61081
_WATCH_SECONDS = 0.1
_ETC = Path(__file__).with_name("etc")
_VARIABLES = {
    "HOME": HOME,
    "USER": "dev",
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    **dict.fromkeys(
        ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"],
        f"http://127.0.0.1:{_PROXY_PORT}",
    ),
    **dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1,localhost"),
    "NODE_USE_ENV_PROXY": "1",
    "PYTHONDONTWRITEBYTECODE": "1",  # or every test that is run would change the files
}
# The box's first program. Only from inside can a port be opened on the box's own loopback. It
# hands both ports out, with the box's /proc, and then becomes the program that it is told.
_OPENER = f"""
import json, os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as out:
    ports = [socket.create_server(("127.0.0.1", n)) for n in ({_PROXY_PORT}, {_MODEL_PORT})]
    socket.send_fds(out, [b"."], [*(p.fileno() for p in ports), os.open("/proc", os.O_RDONLY)])
    words, env = json.load(out.makefile("rb"))
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
try:
    os.execvpe(words[0], words, env)
except OSError as error:
    sys.exit("It cannot be started in the box: " + error.strerror)
"""


@dataclass(frozen=True)
class Box:
    """Where a program runs. `root` holds its folders `project`, `home` and `tmp`."""

    root: Path
    mounts: Mounts
    memory_mb: int
    sent: dict[str, str]
    """What its programs have tried to send through the proxy, by host."""

    @asynccontextmanager
    async def open(self, stdin: bytes = b"") -> AsyncIterator["OpenBox"]:
        """A box that waits for its program. All its processes end with the block."""
        with ExitStack() as stack:
            control, inner = map(stack.enter_context, socket.socketpair())
            control.setblocking(False)
            words = [*self._arguments(), str(inner.fileno())]
            ended = asyncio.create_task(run_process(words, stdin, "/", {}, [inner.fileno()]))
            ended.add_done_callback(lambda _: inner.close())
            try:
                await anyio.wait_readable(control)
                if not (handed := socket.recv_fds(control, 1, 3)[1]):
                    raise _cannot_start((await ended).errors)
                proxy, model = (stack.enter_context(socket.socket(fileno=fd)) for fd in handed[:2])
                stack.callback(os.close, handed[2])
                proxy.setblocking(False)
                yield OpenBox(self, model, Proxy(proxy, self.sent), handed[2], control, ended)
            finally:
                if not ended.cancelling():  # a second time would cut its tidying short
                    ended.cancel()
                with anyio.CancelScope(shield=True):
                    await asyncio.gather(ended, return_exceptions=True)

    def _arguments(self) -> list[str]:
        bwrap, python = (
            shutil.which("bwrap"),
            shutil.which("python3", path=f"/usr/bin:{SYSTEM_PATH}"),
        )
        if not (bwrap and python):
            raise Halt(
                "refused",
                "A Workspace needs Linux, with bubblewrap and the system's python3: run `sudo apt "
                "install bubblewrap python3`, or the like. On macOS or Windows, run breakline in "
                "a Linux virtual machine or in WSL 2. Nothing is run outside a box.",
            )
        words = [bwrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent"]
        words += ["--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--proc", "/proc"]
        # Nothing is mounted within a folder that an earlier program could have laid links in.
        mounted = [*self.mounts.paths, *(link for link, _ in self.mounts.links)]
        lasting = not any(path.is_relative_to("/tmp") for path in mounted)
        scratch = str(self.root / "tmp") if lasting else tempfile.mkdtemp(dir=self.root)
        words += ["--dev", "/dev", "--bind", tempfile.mkdtemp(dir=self.root), "/dev/shm"]
        words += ["--bind", scratch, "/tmp"]
        words += self.mounts.arguments()
        for file in _ETC.iterdir():
            words += ["--ro-bind", str(file), f"/etc/{file.name}"]
        for inside in (PROJECT, HOME):
            words += ["--bind", str(self.root / Path(inside).name), inside]
        words += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", PROJECT]
        return [*words, python, "-IS", "-c", _OPENER]


@dataclass(frozen=True)
class OpenBox:
    box: Box
    model_port: socket.socket
    """It listens on the box's loopback, for whoever is to serve the program's model calls."""
    _proxy: Proxy
    _proc: int
    _control: socket.socket
    _ended: asyncio.Task[Finished]

    async def run(self, words: Sequence[str], env: Mapping[str, str]) -> Finished:
        path = ":".join([*map(str, dict.fromkeys(self.box.mounts.searched)), SYSTEM_PATH])
        order = json.dumps([words, {**_VARIABLES, "PATH": path, **env}])
        await asyncio.get_running_loop().sock_sendall(self._control, order.encode())
        self._control.shutdown(socket.SHUT_WR)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._proxy.serve)
                try:
                    await self._watch()
                except BaseException:
                    self._ended.cancel()  # at once, so that it cannot keep the proxy waiting
                    raise
                self._proxy.finish()
        except* QueryError as errors:
            raise errors.exceptions[0] from None
        return self._ended.result()

    async def _watch(self) -> None:
        """Wait for the end. A limit on address space would stop Node, and bind no sum."""
        files = 0
        for tick in count(1):
            if (await asyncio.wait([self._ended], timeout=_WATCH_SECONDS))[0]:
                return
            if tick % 10 == 0:
                usage = await anyio.run_process(["du", "-sk", self.box.root], check=False)
                files = 1024 * int(usage.stdout.split()[0])
            pids = list(filter(str.isdecimal, os.listdir(self._proc)))  # noqa: PTH208
            if len(pids) > MAX_PROCESSES:
                raise QueryError(f"The box is over its limit of {MAX_PROCESSES:,} processes.")
            if files + sum(map(self._memory_of, pids)) > self.box.memory_mb * 2**20:
                raise QueryError(
                    f"The box is over its limit of {self.box.memory_mb:,} MB, for memory and "
                    "files together. If it needs more, raise the Workspace's memory_mb."
                )

    def _memory_of(self, pid: str) -> int:
        try:
            with os.fdopen(os.open(f"{pid}/statm", os.O_RDONLY, dir_fd=self._proc)) as statm:
                return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        except OSError:  # it has just ended
            return 0


def _cannot_start(said: str) -> Halt:
    return Halt(
        "refused",
        f"bubblewrap cannot start a box here ({one_line(said.strip()[-300:], 300)}). It needs "
        "user namespaces. On Ubuntu, run `sudo sysctl "
        "kernel.apparmor_restrict_unprivileged_userns=0`. In Docker, add --security-opt for each "
        "of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined. "
        "Nothing is run outside a box.",
    )
