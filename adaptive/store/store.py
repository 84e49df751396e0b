"""Where a run is kept, in a folder or in memory, and who may open it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from breakline.adaptive.core.concurrency import in_background
from breakline.adaptive.errors import ConfigError, require_version
from breakline.adaptive.store.notes import HEADER
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.store.schema import APPLICATION_ID, FILE_NAME, VERSION, migrate
from breakline.adaptive.store.writer import Writer
from breakline.adaptive.text.keys import Redactor

LOCK_NAME = "run.lock"

_SCRATCH = ""  # SQLite's name for a temporary database
_CHECKPOINT_SECONDS = 0.1
_MAX_LOG_PAGES = 8_000
"""Under steady writes the thread never quite catches up, so at this size the writer does it."""


class MemoryStore:
    path = None

    def __init__(self) -> None:
        self._db = _connect(":memory:")
        migrate(self._db, 0)

    @property
    def begun(self) -> bool:
        return Reader(self._db).get(HEADER) is not None

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        yield Reader(self._db)

    @contextmanager
    def writing(self, redact: Redactor) -> Iterator[Writer]:
        yield Writer(self._db, redact)

    def __del__(self) -> None:
        self._db.close()


class FolderStore:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._file = self.path.absolute() / FILE_NAME  # a notebook may change directory later
        self._shown = self.path / FILE_NAME

    @property
    def begun(self) -> bool:
        """Whether it holds a run."""
        try:
            with self.reading():
                return True
        except ConfigError:  # whoever goes on to use it is told what is wrong
            return False

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """One consistent view, even while the run goes on."""
        if not self._file.is_file():
            what = f"has no {FILE_NAME}" if self._file.parent.exists() else "does not exist"
            raise ConfigError(f"{self.path} is not a run: it {what}. Give a run's --out folder.")
        with self._explained(), ExitStack() as stack:
            db = stack.enter_context(closing(_connect(f"{self._file.as_uri()}?mode=ro")))
            db.execute("BEGIN")
            if 0 < (version := self._version(db)) < VERSION:  # reading must not change the run
                db.backup(db := stack.enter_context(closing(_connect(_SCRATCH))))
                migrate(db, version)
            reader = Reader(db, self._shown)
            if not version or reader.get(HEADER) is None:
                raise ConfigError(f"The run in {self.path} has not begun. Start it again.")
            yield reader

    @contextmanager
    def writing(self, redact: Redactor) -> Iterator[Writer]:
        """Become the run's only writer, making the store if it is new."""
        with self._locked():
            with self._explained():
                db = _connect(self._file.as_uri())
                try:
                    self._prepare(db)
                except BaseException:
                    db.close()
                    raise
            with closing(db):
                try:
                    with _checkpointing(self._file):
                        yield Writer(db, redact, self._shown)
                finally:
                    # Leaves one self-contained file, unless a reader has it open just now.
                    with suppress(sqlite3.Error):
                        db.executescript(
                            "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = DELETE"
                        )

    def _prepare(self, db: sqlite3.Connection) -> None:
        version = self._version(db)
        # In WAL mode a commit survives the death of the process without waiting for the disk.
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        db.execute(f"PRAGMA wal_autocheckpoint = {_MAX_LOG_PAGES}")
        migrate(db, version)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock  # late: it is slow to import, and readers do not need it

        lock = filelock.FileLock(self._file.with_name(LOCK_NAME), timeout=0, thread_local=False)
        with self._explained():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise ConfigError(
                    f"The run in {self.path} is already running: another writer holds its lock. "
                    "Wait for it, or stop it first."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def _version(self, db: sqlite3.Connection) -> int:
        if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return 0
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise ConfigError(f"{self._shown} is a database, but not a breakline run.")
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        require_version(self._shown, version, VERSION)
        return version

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise ConfigError(f"{self._shown} cannot be used: {error}.") from None
        except (FileExistsError, NotADirectoryError):
            raise ConfigError(f"{self.path} cannot hold a run: it is not a folder.") from None


Store = MemoryStore | FolderStore


def _checkpointing(file: Path) -> AbstractContextManager[None]:
    """Move the log into the database from a thread, so that queries do not wait for the disk."""

    def checkpoint(ended: threading.Event) -> None:
        # If the disk fails, the writer meets that too, and says so.
        with suppress(sqlite3.Error), closing(_connect(f"{file.as_uri()}?mode=rw")) as db:
            while not ended.wait(_CHECKPOINT_SECONDS):
                db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    return in_background("breakline checkpoints", checkpoint)


def _connect(uri: str) -> sqlite3.Connection:
    # `run_sync` may write from one thread and the user then read from another.
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
