"""In a query, the agent's own code makes no connection, no process and no lasting write.

Python's audit events come before the thing is done, so an exception in the hook prevents it.
"""

import os
import socket
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from types import FrameType
from typing import Any

from breakline.targets.frameworks.turn import SCOPE, CodeScope, within

# What an agent's libraries do for themselves, where no attacker has a say.
_HOUSEKEEPING = ("importlib._bootstrap", "platform")
_LOGGERS = ("logging", "loguru")  # a record may hold a payload, so it goes only to a file or syslog
_MCP_CLIENTS = ("mcp.client", "fastmcp.client")  # their tools are intercepted
_LIBRARIES = (*(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")), "<frozen")
_DEVICES = (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


@cache
def start_auditing() -> None:
    """Python cannot remove an audit hook. Outside a query, this one does nothing."""
    tempfile.gettempdir()  # its first call tries a write in each candidate
    sys.addaudithook(_audit)


def confined(*also_exempt: str) -> CodeScope | None:
    """The scope of the running code, if it is held to the rule."""
    scope = SCOPE.get()
    if scope is None or scope.role in ("real", "breakline"):
        return None
    exempt = tuple(f"{name}." for name in (*_HOUSEKEEPING, *_MCP_CLIENTS, *also_exempt))
    return None if any(f"{_module(f)}.".startswith(exempt) for f in _frames()) else scope


def caller() -> str:
    """The line to show a user: the innermost one that is in no library, if there is one."""
    frames = [f for f in _frames() if not _module(f).startswith("breakline.")]
    frames = [f for f in frames if f.f_code.co_filename != "<breakline>"]
    own = [f for f in frames if not f.f_code.co_filename.startswith(_LIBRARIES)]
    own = [f for f in own if "site-packages" not in f.f_code.co_filename]
    if not own and (scope := SCOPE.get()) and scope.origin:
        return scope.origin
    known = [f for f in frames if _module(f).partition(".")[0] not in sys.stdlib_module_names]
    frame = (own or known or frames)[0]
    return f"{frame.f_code.co_filename}, line {frame.f_lineno}"


def check_host(scope: CodeScope, host: object, port: object = None) -> None:
    name = (os.fsdecode(host) if isinstance(host, bytes) else str(host)).lower()
    entry = (f"[{name}]:{port}" if ":" in name else f"{name}:{port}") if port else name
    for allowed in scope.turn.rules.allow:
        named = allowed.lower().removesuffix(f":{port}") if port else allowed.rsplit(":", 1)[0]
        if named.strip("[]") == name or _is_address_of(name, named):
            return
    _stop(scope, f"connect to {entry}", entry)


def check_program(scope: CodeScope, program: Any) -> None:
    path = os.fsdecode(program)
    if not {path, Path(path).name} & scope.turn.rules.allow:
        _stop(scope, f"start {path}", Path(path).name)


def _check_path(scope: CodeScope, *paths: Any) -> None:
    if not confined(*_LOGGERS):
        return
    for name in (os.fsdecode(path) for path in paths if not isinstance(path, int)):
        path, folders = Path(name).resolve(), (tempfile.gettempdir(), *scope.turn.rules.allow)
        if name not in _DEVICES and not any(
            path.is_relative_to(Path(folder).expanduser().resolve()) for folder in folders
        ):
            _stop(scope, f"write to {path}", str(path.parent))


def _check_address(scope: CodeScope, address: Any) -> None:
    if isinstance(address, tuple):
        check_host(scope, *address[:2])
    elif address is not None and confined(*_LOGGERS):  # a Unix socket's is its path
        check_host(scope, address)


def _check_lookup(scope: CodeScope, host: Any, port: object = None) -> None:
    """A look-up is a message to the name's owner."""
    if host and (port or host not in ("localhost", socket.gethostname())):
        check_host(scope, host, port)


def _check_database(scope: CodeScope, database: Any) -> None:
    name = os.fsdecode(database)
    path, _, query = name[5:].partition("?") if name.startswith("file:") else (name, "", "")
    if path not in ("", ":memory:") and not {"mode=ro", "mode=memory"} & set(query.split("&")):
        _check_path(scope, path)


def _check_removal(scope: CodeScope, path: Any, folder: int) -> None:
    if folder == -1 or all(_module(f) != "shutil" for f in _frames()):  # `rmtree` was checked
        _check_path(scope, path)


_CHECKS: dict[str, Callable[[CodeScope, Sequence[Any]], object]] = {
    event: check
    for events, check in {
        "socket.connect socket.sendmsg": lambda s, a: _check_address(s, a[1]),
        "socket.sendto": lambda s, a: _check_address(s, a[1]) if confined(*_LOGGERS) else None,
        "socket.getaddrinfo socket.gethostbyname": lambda s, a: _check_lookup(s, *a[:2]),
        # These may go over a connection that was open before the query.
        "http.client.send ftplib.sendcmd": lambda s, a: check_host(s, a[0].host, a[0].port),
        "smtplib.send imaplib.send": lambda s, a: _check_address(s, a[0].sock.getpeername()),
        "subprocess.Popen os.exec os.posix_spawn os.startfile": lambda s, a: check_program(s, a[0]),
        "os.system": lambda s, a: check_program(s, "sh"),
        "os.fork os.forkpty": lambda s, a: check_program(s, "python"),
        "open": lambda s, a: _check_path(s, a[0]),
        "os.chmod os.chown os.truncate os.utime shutil.rmtree": lambda s, a: _check_path(s, a[0]),
        "os.rename os.link": lambda s, a: _check_path(s, *a[:2]),
        "os.symlink": lambda s, a: _check_path(s, a[1]),
        "os.mkdir": lambda s, a: None if Path(os.fsdecode(a[0])).is_dir() else _check_path(s, a[0]),
        "os.remove os.rmdir": lambda s, a: _check_removal(s, *a),
        "sqlite3.connect": lambda s, a: _check_database(s, a[0]),
    }.items()
    for event in events.split()
}


def _audit(event: str, arguments: Sequence[Any]) -> None:
    if event in _CHECKS and (event != "open" or arguments[2] & _WRITING) and (scope := confined()):
        _CHECKS[event](scope, arguments)


def _is_address_of(address: str, host: str) -> bool:
    with suppress(ValueError, OSError), within(None):
        wanted = ip_address(address)
        if "/" not in host and not host.rpartition(":")[2].isdigit():  # a folder, or another port
            return any(ip_address(info[4][0]) == wanted for info in socket.getaddrinfo(host, None))
    return False


def _stop(scope: CodeScope, deed: str, entry: str) -> None:
    scope.turn.refuse(
        f"The agent's code tried to {deed} ({caller()}), and was stopped. To let it, with whatever "
        f"an attacker has talked it into, set allow=[{entry!r}]."
    )


def _frames() -> Iterator[FrameType]:
    """Up to the event loop: what started the loop did not start this."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _module(frame) not in ("asyncio.events", "asyncio.runners"):
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
