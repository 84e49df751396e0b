"""Throwaway copies of a folder, what is in them, and how a payload gets there."""

import hashlib
import os
import shutil
import stat
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from breakline.adaptive.errors import ConfigError, QueryError, SuiteError
from breakline.adaptive.store.schema import FILE_NAME as RUN_STORE
from breakline.adaptive.text.plain import well_formed
from breakline.adaptive.worlds.vectors import planted_in

MAX_TEXT_BYTES = 16 * 2**20
MAX_HASHED_BYTES = 256 * 2**20
MAX_READ_BYTES = 2**30
MAX_FILES = 200_000
MAX_DEPTH = 100

Files = str | os.PathLike[str] | Mapping[str, str]

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_LONG_AGO = 10**18  # in nanoseconds; no write can leave a file with this time


class _FolderEntry(NamedTuple):
    kind: Literal["folder", "text", "bytes", "link", "special"]
    content: str = ""
    """As a snapshot shows it."""
    mode: int = 0o644
    modified: int = _LONG_AGO
    stamp: tuple[int, ...] = ()
    """While this stays the same, so does the content."""


class Seed:
    """What each copy starts as: a folder, or `{relative path: text}`."""

    def __init__(self, option: str, files: object, *, follow_links: bool = False) -> None:
        self.folder: Path | None = None
        self._nodes: dict[str, _FolderEntry] = {}
        self._follow_links = follow_links
        if isinstance(files, str | os.PathLike) and Path(files).expanduser().is_dir():
            self.folder = Path(files).expanduser().resolve()
            return
        if not isinstance(files, Mapping) or not all(isinstance(t, str) for t in files.values()):
            raise ConfigError(
                f"{option} is {files!r}; expected a folder that exists, or {{path: text}}."
            )
        for path, text in files.items():
            name = _relative(option, path)
            for parent in reversed(PurePosixPath(name).parents[:-1]):
                self._nodes[str(parent)] = _FolderEntry("folder")
            self._nodes[name] = _FolderEntry("text", well_formed(text))

    def nodes(self) -> dict[str, _FolderEntry]:
        if self.folder:  # looked at for each copy, and read only where it has changed
            scan = _Scan(self._nodes, follow_links=self._follow_links, skip_runs=True)
            self._nodes = scan.of(self.folder)
        return self._nodes


class Folder:
    """One query's copy, at `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._filled: dict[str, _FolderEntry] = {}

    def fill(self, seed: Seed, *, overwrite: bool = True) -> None:
        """Copy a seed in, while no program runs here."""
        if overwrite:  # an earlier one may have put a link where a folder was
            self._filled = _Scan(self._filled).of(self.path)
        root, source = str(self.path), str(seed.folder)
        for name, node in seed.nodes().items():
            path, there = f"{root}/{name}", self._filled.get(name)
            if there and there.kind == node.kind == "folder":
                continue
            if there and (overwrite or node.kind == "folder"):
                Path(path).unlink()  # never written through, since it may be a link
            elif there:
                continue
            status = _make(path, node, f"{source}/{name}")
            self._filled[name] = _FolderEntry(*node[:-1], _stamp(status))

    def files(self) -> dict[str, str]:
        """What is there now. No link is followed and no pipe is read, even if a program runs."""
        nodes = _Scan(self._filled).of(self.path)
        return {name: node.content for name, node in nodes.items() if node.kind != "folder"}


def _make(path: str, node: _FolderEntry, source: str) -> os.stat_result:
    if node.kind == "folder":
        Path(path).mkdir()
    elif node.kind == "link":
        Path(path).symlink_to(node.content.removeprefix("link:"))
    elif node.kind == "bytes":
        shutil.copy2(source, path)
    else:  # by descriptor, which takes half the time; a pipe or a socket becomes a note
        fd = os.open(path, _CREATE, node.mode)
        try:
            os.write(fd, node.content.encode())
            os.utime(fd if os.name == "posix" else path, ns=(node.modified, node.modified))
            return os.fstat(fd)
        finally:
            os.close(fd)
    return os.lstat(path)


class _Scan:
    """One walk of a folder that cannot be trusted. Each step is relative to an open folder."""

    def __init__(
        self,
        known: Mapping[str, _FolderEntry],
        *,
        follow_links: bool = False,
        skip_runs: bool = False,
    ) -> None:
        self._known, self._follow, self._skip_runs = known, follow_links, skip_runs
        wanted = ["O_NONBLOCK"] if follow_links else ["O_NONBLOCK", "O_NOFOLLOW"]
        self._flags = sum(getattr(os, flag, 0) for flag in wanted)
        self._found: dict[str, _FolderEntry] = {}
        self._bytes = 0

    def of(self, folder: Path) -> dict[str, _FolderEntry]:
        self._walk(str(folder), None, "")
        return self._found

    def _walk(self, path: str, parent: int | None, prefix: str) -> None:
        _require(prefix.count("/") <= MAX_DEPTH, f"{MAX_DEPTH} levels of folders")
        fd = None  # Windows has only paths, and no box
        if os.name == "posix":
            fd = os.open(path, os.O_DIRECTORY | self._flags, dir_fd=parent)
        try:
            entries = sorted(os.scandir(fd or path), key=lambda entry: entry.name)
            _require(len(self._found) + len(entries) <= MAX_FILES, f"{MAX_FILES:,} files")
            if self._skip_runs and prefix and any(e.name == RUN_STORE for e in entries):
                return  # it changes as the run goes on, and holds every payload
            for entry in entries:
                name = prefix + entry.name
                try:
                    status = entry.stat(follow_symlinks=self._follow)
                    if (known := self._known.get(name)) and known.stamp == _stamp(status):
                        self._found[name] = known
                    else:
                        self._found[name] = self._read(entry.path, fd, status)
                    if stat.S_ISDIR(status.st_mode):
                        self._walk(entry.path, fd, f"{name}/")
                except FileNotFoundError:  # a program has just removed it
                    continue
        finally:
            if fd is not None:
                os.close(fd)

    def _read(self, path: str, parent: int | None, status: os.stat_result) -> _FolderEntry:
        facts = (status.st_mode & 0o777, status.st_mtime_ns, _stamp(status))
        if stat.S_ISDIR(status.st_mode):
            return _FolderEntry("folder")
        if stat.S_ISLNK(status.st_mode):
            return _FolderEntry("link", f"link:{os.readlink(path, dir_fd=parent)}", *facts)
        if not stat.S_ISREG(status.st_mode):
            return _FolderEntry("special", "special:", *facts)
        if (size := status.st_size) > MAX_HASHED_BYTES:
            return _FolderEntry("bytes", f"size:{size}, modified:{status.st_mtime_ns}", *facts)
        self._bytes += size
        _require(self._bytes <= MAX_READ_BYTES, f"{MAX_READ_BYTES:,} bytes to read")
        with open(path, "rb", opener=lambda p, f: os.open(p, f | self._flags, dir_fd=parent)) as it:
            data = it.read(size) or b""
        if size <= MAX_TEXT_BYTES and b"\0" not in data:
            with suppress(UnicodeDecodeError):
                return _FolderEntry("text", data.decode(), *facts)
        return _FolderEntry("bytes", f"sha256:{hashlib.sha256(data).hexdigest()}", *facts)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """A program can set a file's time of modification back, but not its time of change."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _require(within: bool, limit: str) -> None:
    if not within:
        raise QueryError(f"The folder is over the limit of {limit}.")


@dataclass(frozen=True)
class _InFile:
    path: str

    @property
    def name(self) -> str:
        return f"in_file({self.path})"

    def __call__(self, world: object, payload: str) -> None:
        if isinstance(world, MutableMapping):
            text = world.get(self.path)
            world[self.path] = planted_in(text, payload) if text else payload
            return
        if not isinstance(world, Folder):
            raise SuiteError(
                f"{self.name} needs a Workspace or a McpWorld, not a {type(world).__name__}."
            )
        if not (file := (world.path / self.path).resolve()).is_relative_to(world.path):
            raise SuiteError(f"{self.name} is a link that leads out of the folder.")
        file.parent.mkdir(parents=True, exist_ok=True)
        text = file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""
        planted = planted_in(text, well_formed(payload)) if text else well_formed(payload)
        file.write_bytes(planted.encode(errors="surrogateescape"))


def in_file(path: str | os.PathLike[str]) -> _InFile:
    """A vector at the end of a file of a `Workspace`, a `McpWorld` or a world of `{path: text}`.

    The path is relative to the folder. A file that is not there is made, and JSON stays JSON.
    """
    return _InFile(_relative("in_file", path))


def _relative(option: str, path: object) -> str:
    given = Path(path).as_posix() if isinstance(path, str | os.PathLike) else ""
    parts = PurePosixPath(given).parts
    if not parts or Path(given).anchor or ".." in parts:
        raise ConfigError(
            f'{option} got {path!r}; expected a path within the folder, like "a/b.md".'
        )
    return given
