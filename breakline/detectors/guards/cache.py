"""Scores on disk, so that nobody pays twice for the same page."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from breakline.adaptive.errors import ConfigError, Halt

VERSION = 1

_APPLICATION = int.from_bytes(b"blsc")
_WAIT_SECONDS = 30


class ScoreCache:
    """An SQLite file of hashes and numbers: no text, address or key. Detectors may share one."""

    def __init__(self, path: Path, identity: bytes) -> None:
        """`identity` is everything, besides the request, that could change a score."""
        self._identity = hashlib.sha256(identity).digest()
        self._path = path / "scores.sqlite" if path.is_dir() else path
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, _WAIT_SECONDS, isolation_level=None)
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"{self._path} cannot be used as a score cache: {error}.") from None

    def get(self, request: bytes) -> float | None:
        with self._guarded():
            found = self._db.execute("SELECT score FROM scores WHERE key = ?", [self._key(request)])
            return next((float(score) for (score,) in found.fetchall()), None)

    def put(self, request: bytes, score: float) -> None:
        with self._guarded():
            self._db.execute("REPLACE INTO scores VALUES (?, ?)", [self._key(request), score])

    async def close(self) -> None:
        self._db.close()

    def _key(self, request: bytes) -> bytes:
        return hashlib.sha256(self._identity + request).digest()

    def _prepare(self) -> None:
        marks = "pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"
        application, version, tables = self._db.execute(f"SELECT * FROM {marks}").fetchone()
        if tables and (application, version) != (_APPLICATION, VERSION):
            self._db.close()
            raise sqlite3.DatabaseError("it holds something else, or a newer format")
        self._db.executescript(
            f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            BEGIN IMMEDIATE;
            PRAGMA application_id = {_APPLICATION};
            PRAGMA user_version = {VERSION};
            CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, score REAL) WITHOUT ROWID;
            COMMIT;
            """
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise Halt("storage", f"The score cache {self._path} failed: {error}.") from None
