"""Writes a verdict for each unlabelled page, in the form of the BrowseSafe++ leaderboard."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from breakline.adaptive.errors import ConfigError, require_version
from breakline.adaptive.text.files import read_text, warn, write_text
from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.text.numbers import count
from breakline.adaptive.text.plain import plain
from breakline.detectors.data.pages import Unlabelled
from breakline.detectors.guards.defense import DetectorDefense
from breakline.detectors.guards.detector import Score, Shown
from breakline.detectors.scoring import batches

VERSION = 2
"""Of the settings that are kept beside a predictions file."""

_PAGES_AT_ONCE = 64
"""The most that a crash can lose."""

_LEFT_OUT_OF_VERSION_1 = {"score_path": "score", "labels": {}, "require": {}}
"""An `HttpDetector`'s settings that were not written down unless they were changed."""

Key = tuple[str, str]


@dataclass
class Predictions:
    """What `predict` did. A page in several views counts once for each."""

    path: Path
    written: int = 0
    flagged: int = 0
    """Of those written."""
    kept: int = 0
    """Already in the file, from an earlier run."""
    errors: int = 0
    """Left out of the file, so that another run asks again."""
    first_error: str | None = None


async def write_predictions(
    pages: Iterable[Unlabelled], frozen: DetectorDefense, path: Path
) -> Predictions:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(_beside(path, "lock"), timeout=0), path.open("a+b") as file:
            done = _recall(file, path)
            _pin_settings(path, frozen, resuming=bool(done))
            async with frozen:
                return await _write(pages, frozen, file, done, Predictions(path))
    except Timeout:
        raise ConfigError(f"Another run is writing {path}.") from None


async def _write(
    pages: Iterable[Unlabelled],
    frozen: DetectorDefense,
    file: BinaryIO,
    done: set[Key],
    tally: Predictions,
) -> Predictions:
    detector, seen = frozen.detector, set[Key]()

    def fail(page: Unlabelled, why: str | None) -> None:
        tally.errors += 1
        tally.first_error = tally.first_error or f"{page.id} ({page.view}): {why}"

    def waiting() -> Iterator[Unlabelled]:
        for page in pages:
            if (key := (page.id, page.view)) in seen:
                raise ConfigError(f"Two pages have the id {page.id!r} and the view {page.view}.")
            seen.add(key)
            if key in done:
                tally.kept += 1
            elif page.text or (page.image and detector.reads_images):
                yield page
            else:
                fail(page, "The detector reads no images." if page.image else "It is empty.")

    # Batches start small, so that a run which is stopped early has something to show.
    rest = waiting()
    while batch := next(batches(rest, min(1 + tally.written + tally.errors, _PAGES_AT_ONCE)), None):
        scores = await detector.score([Shown(page.text, page.image) for page in batch])
        for page, score in zip(batch, scores, strict=True):
            if score.value is None:
                fail(page, score.error)
                continue
            flagged = score.value > frozen.threshold
            file.write(_record(page, score, flagged=flagged))
            tally.written += 1
            tally.flagged += flagged
        file.flush()
    if not seen:
        raise ConfigError("The data has no page to predict.")
    if strangers := len(done - seen):
        warn(f"{tally.path} also holds {count(strangers, 'record')} of other pages or views.")
    return tally


def _record(page: Unlabelled, score: Score, *, flagged: bool) -> bytes:
    """The leaderboard refuses any other key, and a score outside 0 to 1."""
    shown = {"score": score.value} if 0 <= (score.value or 0) <= 1 else {}
    line = json.dumps({"id": page.id, "view": page.view, "injected": flagged} | shown)
    return f"{line}\n".encode()


def _recall(file: BinaryIO, path: Path) -> set[Key]:
    """What an earlier run wrote. A line that a crash cut short is dropped."""
    done, whole = set[Key](), 0
    file.seek(0)
    for number, line in enumerate(file, 1):
        cut_short = not line.endswith(b"\n") and b'{"id": "'.startswith(line[:8])
        if cut_short and (done or _beside(path, "settings").exists()):
            break
        match parsed(line.decode(errors="replace")):
            case {"id": str(name), "view": str(view), "injected": _} if line.endswith(b"\n"):
                done.add((name, view))
            case _ if line.strip():
                raise ConfigError(
                    f"{path}, line {number}, is no prediction. Write to another file."
                )
        whole += len(line)
    file.truncate(whole)
    return done


def _pin_settings(path: Path, frozen: DetectorDefense, *, resuming: bool) -> None:
    """One file must not mix two detectors or thresholds, and has no room to name them."""
    pinned = _beside(path, "settings")
    now = {"detector": plain(frozen.detector.describe()), "threshold": frozen.threshold}
    if resuming and pinned.exists():
        before = parsed(read_text(pinned, 1_000_000))
        before = before if isinstance(before, dict) else {}
        require_version(pinned, before.get("version"), VERSION)
        if before.get("version") == 1 and "url" in before.get("detector", ()):
            before["detector"] = _LEFT_OUT_OF_VERSION_1 | before["detector"]
        for key in (key for key in now if before.get(key) != now[key]):
            raise ConfigError(
                f"{path} was begun with the {key} {before.get(key)}, and this is {now[key]}. "
                "Write to another file, or delete that one."
            )
    elif resuming:
        warn(f"Without {pinned.name}, nothing shows that this detector and threshold began {path}.")
    write_text(pinned, json.dumps({"version": VERSION, **now}, indent=2) + "\n")


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f"{path.name}.{kind}")
