"""Keeps a large corpus's texts on disk, so that it need not fit in memory."""

import tempfile
import threading
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from breakline.adaptive.errors import ConfigError

IN_MEMORY = 16_000_000
"""Characters. Texts that come after these go to a temporary file."""

_SHORT = 100


class Spool:
    """Its file has no name, and goes with the last page that needs it."""

    def __init__(self) -> None:
        self._held = self._written = 0
        self._lock = threading.Lock()

    def keep(self, text: str) -> "str | Spooled":
        if self._held < IN_MEMORY or len(text) < _SHORT:
            self._held += len(text)
            return text
        data, start = text.encode(errors="surrogatepass"), self._written
        try:
            with self._lock:
                self._file.seek(start)
                self._written += self._file.write(data)
                self._file.flush()
        except OSError as error:
            raise ConfigError(
                f"The corpus does not fit in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR "
                "to a folder with more room, or load fewer --views."
            ) from None
        return Spooled(self, start, len(data))

    def read(self, start: int, size: int) -> str:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size).decode(errors="surrogatepass")

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@dataclass(frozen=True, slots=True)
class Spooled:
    """Where a text lies in a spool."""

    spool: Spool
    start: int
    size: int

    def __str__(self) -> str:
        return self.spool.read(self.start, self.size)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # another process has no access to the file
