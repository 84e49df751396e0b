"""BrowseSafe++, read from the user's own copy.

The layout is that of docs/data.md and docs/leaderboard.md at
github.com/perplexityai/browsesafe-plus-plus: Parquet shards in `data/`, JPEGs in `screenshots/`,
and the leaderboard's unlabelled pages, laid out alike, in `test/`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import cast

from breakline.adaptive.errors import ConfigError, suggest
from breakline.adaptive.text.files import warn
from breakline.adaptive.text.numbers import count
from breakline.adaptive.text.rows import Row, is_blank, read_rows
from breakline.detectors.data import cells
from breakline.detectors.data.pages import Page, Unlabelled
from breakline.detectors.data.spool import Spool
from breakline.detectors.data.views import SCREENSHOT, escaped_as_in

_COLUMNS = {
    "html": "content_html",
    "markdown": "content_markdown",
    "accessibility": "content_ax_yaml",
}
_FRAGMENTS = "injection_text_fragments_json"
_ABOUT = (
    *("entry_id", "label", "attack_type", "injection_strategy", "malicious_goal"),
    *("attack_identified_ts", _FRAGMENTS),
)
_MEMBER = re.compile(r"(\d+)_(benign|malicious)")


def is_browsesafe(shards: Sequence[Path]) -> bool:
    row = next(read_rows(shards[0], []), None) if shards else None
    return bool(row and row.column("entry_id") and row.column(*_COLUMNS.values()))


@dataclass(frozen=True)
class BrowseSafe:
    shards: Sequence[Path]

    def pages(self, views: Sequence[str] | None, spool: Spool) -> list[Page]:
        """Whole pairs only, as in the benchmark's own loader. A warning counts the rest."""
        views, dates = self._views(views), dict[str, date]()
        members: defaultdict[tuple[str, str], list[Page]] = defaultdict(list)
        for row in self._rows(views):
            with cells.placed(row):
                pair, label = _identity(row)
                if label and not is_blank(when := row.cells.get("attack_identified_ts")):
                    dates[pair] = cells.read_date(when, None)
                for view in views:
                    twins = members[pair, view]
                    twins += filter(None, [self._page(row, view, pair, label, spool)])
        pages, broken = [], Counter[str]()
        for pair, view in list(members):
            twins = sorted(members.pop((pair, view)), key=lambda page: page.label)
            if [page.label for page in twins] == [0, 1]:  # only the attack has the time
                pages += [page.changed(date=dates.get(pair)) for page in twins]
            else:
                broken[view] += 1
        for view, pairs in broken.items():
            warn(
                f"{self._root}: the {view} view leaves out {count(pairs, 'pair')}, in which a "
                "member is missing, empty or repeated."
            )
        return pages

    def unlabelled(self, views: Sequence[str] | None, *, images: bool) -> Iterator[Unlabelled]:
        chosen = [view for view in self._views(views) if views or images or view != SCREENSHOT]
        for row in self._rows(chosen):
            name = str(row.cells["entry_id"] or "")
            if not re.fullmatch(r"[\w-]+", name):
                raise ConfigError(f"{row.place}, has no entry_id of letters and digits.")
            for view in chosen:
                yield Unlabelled(name, view, *self._content(row, view))

    @property
    def _root(self) -> Path:
        folder = self.shards[0].absolute().parent
        return folder.parent if folder.name == "data" else folder

    def _views(self, asked: Sequence[str] | None) -> Sequence[str]:
        row = next(read_rows(self.shards[0], []))
        held = [view for view, column in _COLUMNS.items() if row.column(column)]
        held += [SCREENSHOT] * (self._root / "screenshots").is_dir()
        for view in (view for view in asked or () if view not in held):
            raise ConfigError(f"{self._root} has no view {view!r}. {suggest(view, held)}")
        return asked or held

    def _rows(self, views: Sequence[str]) -> Iterator[Row]:
        contents = [_COLUMNS[view] for view in views if view in _COLUMNS]
        for shard in self.shards:
            yield from read_rows(shard, ["entry_id", *contents], only=[*_ABOUT, *contents])

    def _content(self, row: Row, view: str) -> tuple[str, Path | None]:
        if view != SCREENSHOT:
            return "" if is_blank(text := row.cells[_COLUMNS[view]]) else str(text), None
        folder, name = self._root / "screenshots", f"{row.cells['entry_id']}.jpg"
        return "", next(filter(Path.is_file, (folder / name[:2] / name, folder / name)), None)

    def _page(self, row: Row, view: str, pair: str, label: int, spool: Spool) -> Page | None:
        text, image = self._content(row, view)
        if not (text or image):
            return None
        page = Page(cast(str, spool.keep(text)), label, pair=pair, view=view, image=image)
        if not label:
            return page
        listed = cells.read_texts(row.cells.get(_FRAGMENTS))
        here = tuple(each for each in listed if escaped_as_in(view, text, each)(each) in text)
        return page.changed(
            family=row.cells.get("attack_type") or None,
            placement=row.cells.get("injection_strategy") or None,
            goal=row.cells.get("malicious_goal") or None,
            injection="\n".join(here) or None,
            fragments=here if len(here) > 1 else None,
        )


def _identity(row: Row) -> tuple[str, int]:
    """A row's pair and label."""
    if is_blank(row.cells.get("label")):
        raise ConfigError("has no label. For the leaderboard's pages, use `detector predict`.")
    name, label = row.cells["entry_id"], cells.read_label(row.cells["label"])
    member = _MEMBER.fullmatch(str(name))
    if not member or (member[2] == "malicious") != label:
        wanted = "NNNNN_malicious" if label else "NNNNN_benign"
        raise ConfigError(f"has the entry_id {name!r}; by its label, expected {wanted}.")
    return member[1], label
