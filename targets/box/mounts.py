"""What of this machine a box may read: the system, a program's installation, and what is listed."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from breakline.adaptive.errors import ConfigError

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

# Not the whole of /etc, which holds passwords, nor of /usr, where containers keep their projects.
_SYSTEM = (
    *(f"{root}/{name}" for root in ("", "/usr") for name in ("bin", "sbin", "lib", "lib64")),
    *(f"/usr/{name}" for name in ("include", "libexec", "local", "share")),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "os-release", "ssl/certs")),
)
_ENVIRONMENT = ("pyvenv.cfg", "bin", "lib", "lib64")


@dataclass(frozen=True)
class Mounts:
    """Files and folders to be read at their own paths, and folders to search for programs."""

    paths: tuple[Path, ...] = ()
    links: tuple[tuple[Path, Path], ...] = ()
    """Each is a link and the file that it leads to."""
    searched: tuple[Path, ...] = ()

    @classmethod
    def listed(cls, read: Iterable[str | os.PathLike[str]]) -> Self:
        given = [read] if isinstance(read, str | os.PathLike) else read
        paths = tuple(Path(os.path.abspath(Path(path).expanduser())) for path in given)  # noqa: PTH100
        for path in paths:
            if not path.exists():
                raise ConfigError(f"read lists {str(path)!r}, which does not exist.")
        return cls(paths, searched=tuple(p / "bin" for p in paths if (p / "bin").is_dir()))

    def __or__(self, other: "Mounts") -> "Mounts":
        return Mounts(
            self.paths + other.paths, self.links + other.links, self.searched + other.searched
        )

    def arguments(self) -> Iterator[str]:
        """As bubblewrap takes them."""
        for name in _SYSTEM:
            yield from ("--ro-bind-try", name, name)
        seen = list(map(Path, _SYSTEM))
        for path in sorted(set(self.paths)):  # so a folder comes before what is in it
            if not any(map(path.is_relative_to, seen)):
                seen.append(path)
                yield from ("--ro-bind", str(path), str(path))
        for link, file in dict(self.links).items():
            if not any(map(link.is_relative_to, seen)):
                yield from ("--symlink", str(file), str(link))


def installation_of(program: Path) -> Mounts:
    """A program, its package or environment, and the interpreter that its first line names."""
    file, mounts = program.resolve(), Mounts(searched=(program.parent,))
    while program != file:
        mounts |= Mounts(_packaged_with(program), ((program, file),))
        here = program.parent.resolve()
        program = (
            Path(os.path.normpath(here / program.readlink())) if program.is_symlink() else file
        )
    mounts |= Mounts((file, *_packaged_with(file)))
    with file.open("rb") as opened:
        first = opened.readline(200).decode(errors="replace")
    names = [w for w in first[2:].split() if Path(w).name != "env" and not w.startswith("-")]
    found = shutil.which(names[0]) if first.startswith("#!") and names else None
    if found and Path(found).resolve() != file:
        return mounts | installation_of(Path(found))
    return mounts


def _packaged_with(file: Path) -> tuple[Path, ...]:
    """Never just the folder above a program, which may be the user's home."""
    prefix = file.parent.parent
    if "node_modules" in file.parts:
        return (Path(*file.parts[: file.parts.index("node_modules") + 1]),)
    if (prefix / "pyvenv.cfg").is_file():
        return tuple(prefix / n for n in _ENVIRONMENT if (prefix / n).exists())
    return (prefix / "lib",) if any(prefix.glob("lib/python3*/os.py")) else ()
