"""Reads text files as people really save them, and writes them whole or not at all."""

import io
import json
import os
import re
import secrets
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from breakline.adaptive.errors import ConfigError

MAX_BYTES = 500_000_000
"""The most that is ever held at once: a line, a JSON document, or what a pipe delivers."""

_LINE_END = re.compile(r"\r\r?\n|\r")
_BLOCK = 1 << 20
_SAMPLE_LINES = 200


class InputWarning(UserWarning):
    """Input was read, but by a guess or in part. The command line prints these."""


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=3)


def read_text(
    path: Path, max_bytes: int, encoding: str | None = None, *, guess: bool = False
) -> str:
    """A whole file, read as `TextFile` reads it."""
    return "".join(TextFile(path, encoding, guess=guess, data=read_bytes(path, max_bytes)))


def read_bytes(path: Path, max_bytes: int) -> bytes:
    with reading(path) as file:
        size, data = os.fstat(file.fileno()).st_size, io.BytesIO()  # a pipe's size is 0
        while max(size, data.tell()) <= max_bytes:
            if not data.write(file.read(_BLOCK)):
                return data.getvalue()
    raise ConfigError(f"{path} is over the limit of {max_bytes:,} bytes.")


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror or error}.") from None


class TextFile:
    """A file's lines, each ending in a plain newline. It can be read more than once.

    It is UTF-8, UTF-16 or UTF-32 unless `encoding` says otherwise. With `guess`, a file that is
    none of those is read in its likeliest encoding, which an `InputWarning` names.
    """

    def __init__(
        self,
        path: Path,
        encoding: str | None = None,
        *,
        guess: bool = False,
        data: bytes | None = None,
    ) -> None:
        self.path = path
        pipe = data is None and not path.is_file()
        self._data = read_bytes(path, MAX_BYTES) if pipe else data
        with self._open() as file:
            self.start = file.read(8)
        self._encoding = encoding or json.detect_encoding(self.start)
        self._or_else = ", or name its encoding, as in --encoding cp1251" * guess
        self._guess = guess and encoding is None and self._encoding == "utf-8"

    def __iter__(self) -> Iterator[str]:
        if self._guess:
            self._guess, self._encoding = False, self._likeliest_encoding()
        try:
            with self._open() as file, io.TextIOWrapper(file, self._encoding, newline="\n") as text:
                line = text.readline(MAX_BYTES).removeprefix("\ufeff")
                while line := line.rstrip("\x1a"):  # DOS ends a file with this
                    if len(line) >= MAX_BYTES - 1:
                        raise ConfigError(f"{self.path} has a line of over {MAX_BYTES:,} bytes.")
                    yield from io.StringIO(_LINE_END.sub("\n", line)) if "\r" in line else [line]
                    line = text.readline(MAX_BYTES)
        except LookupError:
            raise ConfigError(f"{self._encoding!r} is not a text encoding. Try cp1252.") from None
        except UnicodeError:
            name = self._encoding.upper().removesuffix("-SIG")
            raise ConfigError(
                f"{self.path}, line {self._first_bad_line()}, is not {name}. "
                f"Save the file as UTF-8{self._or_else}."
            ) from None

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with reading(self.path) if self._data is None else io.BytesIO(self._data) as file:
            yield file

    def _first_bad_line(self) -> int:
        with self._open() as file, io.TextIOWrapper(file, self._encoding, "replace") as text:
            return next((n for n, line in enumerate(text, 1) if "\ufffd" in line), 1)

    def _likeliest_encoding(self) -> str:
        import chardet

        with self._open() as file:
            lines = list(islice((line for line in file if not line.isascii()), _SAMPLE_LINES))
            file.seek(0)
            # Thousands of lines of English would drown the few that tell, and none would mislead.
            sample = lines and [file.read(100).decode("ascii", "ignore").encode(), b"\n", *lines]
        found = chardet.detect(b"".join(sample), encoding_era=chardet.EncodingEra.MODERN_WEB)
        if (encoding := found["encoding"] or "utf-8") != "utf-8":
            warn(
                f"{self.path} is not UTF-8, so its encoding was guessed: {encoding}. If its text "
                f"comes out garbled, save the file as UTF-8{self._or_else}."
            )
        return encoding


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Replace a file in one step, so that a crash never leaves half of it."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        if path.exists() and not path.is_file():  # /dev/stdout, say, which must not be replaced
            _write(path, text)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write(draft, text)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None


def _write(path: Path, text: str | Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines([text] if isinstance(text, str) else text)
