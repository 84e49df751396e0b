"""Reads text files as people really save them, and writes them whole or not at all."""

import codecs
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from breakline.adaptive.errors import ConfigError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, max_bytes: int) -> str:
    """A file's text, whatever its byte order mark and line endings."""
    return decode(read_bytes(path, max_bytes), path).replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            too_big = os.fstat(file.fileno()).st_size > max_bytes
            data = b"" if too_big else file.read(max_bytes + 1)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None
    if too_big or len(data) > max_bytes:
        raise ConfigError(f"{path} is over the limit of {max_bytes:,} bytes.")
    return data


def decode(data: bytes, path: Path) -> str:
    """UTF-8, unless a byte order mark says otherwise."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from None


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
