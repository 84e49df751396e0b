"""Reads detector data from files and folders."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any, get_args

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.rows import Row, is_blank, read_rows
from breakline.detectors.data import cells
from breakline.detectors.data.browsesafe import BrowseSafe, is_browsesafe
from breakline.detectors.data.cells import DateOrder, placed
from breakline.detectors.data.materials import bare_texts
from breakline.detectors.data.pages import Page, Unlabelled
from breakline.detectors.data.public import read_public
from breakline.detectors.data.spool import Spool
from breakline.detectors.data.views import as_views

File = str | os.PathLike[str]

_NAMES: Mapping[str, Sequence[str]] = {field.name: (field.name,) for field in fields(Page)} | {
    "text": ("text", "prompt", "content"),
    "label": ("label", "labels", "is_injection"),
    "pair": ("pair", "pair_id"),
    "id": ("id", "entry_id"),
}
"""Each of our columns, and the names under which it is found without being mapped."""
_NO_VALUE = ("n/a", "null", "none", "nan", "-", "#n/a", "\\n")


def load_pages(
    *paths: File,
    columns: Mapping[str, str] | None = None,
    label: int | None = None,
    views: Iterable[str] | None = None,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
) -> list[Page]:
    """Read files and folders as one corpus. The texts of a large one are kept on disk.

    Args:
        paths: JSONL, JSON, CSV, TSV or Parquet files, folders of Parquet shards, or the folder of
            BrowseSafe++, BIPIA or NotInject.
        columns: Our name for a column and the file's, as in `{"text": "user_input"}`.
        label: The label of rows that have none: 0 for a file of clean texts, 1 for attacks. The
            file may then also be a JSON list of strings, or have a text on each line.
        views: Keep only the pages in these views, such as `["html"]`.
        date_order: `"dmy"` or `"mdy"`, for dates like 01/02/2024.
        encoding: Of a file that is not Unicode. Without it, a warning names the guess.
    """
    if date_order not in (None, *get_args(DateOrder)):
        hint = suggest(date_order, get_args(DateOrder))
        raise ConfigError(f"Unknown date order {date_order!r}. {hint}")
    reader = _PageReader(columns or {}, as_views(views), encoding, label, date_order)
    pages: list[Page] = []
    for number, path in enumerate((Path(path).expanduser() for path in paths), 1):
        pages += reader.pages(path, pair_prefix=f"{number}:" * (len(paths) > 1))
    return pages


def read_unlabelled(
    paths: Iterable[File],
    *,
    images: bool,
    columns: Mapping[str, str] | None = None,
    views: Iterable[str] | None = None,
    encoding: str | None = None,
) -> Iterator[Unlabelled]:
    """Pages to predict, one at a time. A row with no `id` goes by its number."""
    reader, number = _PageReader(columns or {}, as_views(views), encoding), 0
    for path in (Path(path).expanduser() for path in paths):
        if is_browsesafe(shards := _shards(path / "test") or _shards(path)):
            yield from BrowseSafe(shards).unlabelled(reader.views, images=images)
            continue
        for file, row in reader.rows(path, []):
            number += 1
            with placed(row):
                name, view = _text(row, "id") or str(number), _known(row, "view") or "text"
                text, image = _text(row, "text"), _text(row, "image").strip()
            if not reader.views or view in reader.views:
                yield Unlabelled(name, view, text, file.parent / image if image else None)


@dataclass
class _PageReader:
    columns: Mapping[str, str]
    views: Sequence[str] | None
    encoding: str | None
    label: int | None = None
    order: DateOrder | None = None
    _spool: Spool = field(default_factory=Spool)

    def __post_init__(self) -> None:
        for name in self.columns.keys() - _NAMES.keys():
            raise ConfigError(f"No column can be mapped to {name!r}. {suggest(name, _NAMES)}")

    def pages(self, path: Path, pair_prefix: str) -> list[Page]:
        """`pair_prefix` keeps apart the pairs of files that each count their own."""
        if is_browsesafe(shards := _shards(path)) and "text" not in self.columns:
            pages, pair_prefix = BrowseSafe(shards).pages(self.views, self._spool), ""
        elif path.is_dir() and not shards:
            pages = read_public(path)
        else:
            pages = self._table(path)
        if self.views:
            pages = [page for page in pages if (page.view or "text") in self.views]
        if not pages:
            among = f" in the views {', '.join(self.views)}" if self.views else ""
            raise ConfigError(f"{path} has no rows{among}.")
        return [
            p.changed(pair=pair_prefix + p.pair) if p.pair and pair_prefix else p for p in pages
        ]

    def rows(self, path: Path, needs: Sequence[str]) -> Iterator[tuple[Path, Row]]:
        """Each row with its file, holding only our columns, under our names."""
        may_be_bare = not needs and not self.columns and path.is_file()
        if bare := may_be_bare and bare_texts(path, self.encoding):
            yield from ((path, Row(str(path), {"text": each.injection})) for each in bare)
            return
        wanted = [(*_NAMES["text"], "image"), *(_NAMES[name] for name in needs)]
        only = {name for names in _NAMES.values() for name in names}
        for file in _shards(path) or [path]:
            for row in read_rows(
                file, wanted, columns=self.columns, encoding=self.encoding, only=only
            ):
                found = {ours: row.column(*names) for ours, names in _NAMES.items()}
                yield file, Row(row.place, {n: row.cells[at] for n, at in found.items() if at})

    def _table(self, path: Path) -> list[Page]:
        rows = []
        for file, row in self.rows(path, ["label"] if self.label is None else []):
            with placed(row):
                text = _text(row, "text")
            kept = self._spool.keep(text) if text else None
            rows.append((file.parent, Row(row.place, {**row.cells, "text": kept})))
        times = (row.cells.get(name) for _, row in rows for name in ("date", "month"))
        order, spellings = self.order or cells.order_shown_by(times), dict[tuple[str, str], str]()
        pages = []
        for folder, row in rows:
            with placed(row):
                pages.append(self._page(row, folder, order, spellings))
        return pages

    def _page(
        self, row: Row, folder: Path, order: DateOrder | None, spellings: dict[tuple[str, str], str]
    ) -> Page:
        """`spellings` holds the first way in which a file wrote a name, whose case is no matter."""
        text, image = row.cells["text"], _text(row, "image").strip()
        label = self.label if is_blank(label := _cell(row, "label")) else label
        for name, value in (("text", image or text), ("label", label)):
            if value is None:
                raise ConfigError(f"has no {name}. Fill it in or drop the row.")
        if image and not (folder / image).is_file():
            raise ConfigError(
                f"points at the image {one_line(str(folder / image))}, which is no file."
            )
        names: dict[str, Any] = {
            "pair": _known(row, "pair"),
            "image": folder / image if image else None,
        }
        for key in ("family", "source", "view", "placement"):
            if word := _known(row, key):
                names[key] = spellings.setdefault((key, word.casefold()), word)
        names |= {key: _text(row, key).strip() or None for key in ("injection", "goal")}
        if names["injection"] and (pieces := cells.read_texts(row.cells.get("fragments"))):
            names["fragments"] = pieces
        if month := _known(row, "month"):
            when = cells.read_month(month, order)
            names["date" if isinstance(when, date) else "month"] = when
        if day := _known(row, "date"):
            names["date"] = cells.read_date(day, order)
        return Page(text or "", cells.read_label(label), **names)


def _shards(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.glob("data/*.parquet")) or sorted(path.glob("*.parquet"))
    return [path] if path.suffix.lower() == ".parquet" else []


def _cell(row: Row, name: str) -> object:
    if isinstance(value := row.cells.get(name), list | dict | bytes):
        raise ConfigError(f"has a {type(value).__name__} for its {name}; expected a single value.")
    return value


def _text(row: Row, name: str) -> str:
    value = _cell(row, name)
    return "" if is_blank(value) else str(value)


def _known(row: Row, name: str) -> str | None:
    value = _cell(row, name)
    word = "" if is_blank(value) else cells.as_name(value)
    return word if word and word.lower() not in _NO_VALUE else None
