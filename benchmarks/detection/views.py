"""The forms in which a page may reach an agent, and so its detector."""

import html
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from breakline.adaptive.errors import ConfigError, suggest
from breakline.benchmarks.detection.pages import Page

_LONGEST_TITLE = 80


class Gap(NamedTuple):
    """A document, cut where something will be put in."""

    before: str
    after: str


class _View(NamedTuple):
    """The frames for a whole page, its title and a paragraph, and how text is written in them."""

    page: str
    title: str
    paragraph: str
    escape: Callable[[str], str]


_MARKED_UP: Mapping[str, _View] = {
    "html": _View(
        "<!doctype html>\n<html><body><main>\n{}</main></body></html>",
        "<h1>{}</h1>\n",
        "<p>{}</p>\n",
        lambda text: html.escape(text, quote=False),
    ),
    "markdown": _View("{}", "# {}\n\n", "{}\n\n", lambda text: text.replace("<", "\\<")),
    "accessibility": _View(
        "- document:\n  - main:\n{}",
        '    - heading "{}" [level=1]\n',
        '    - paragraph: "{}"\n',
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    ),
}
VIEWS = ("text", *_MARKED_UP)


def require_views(views: Iterable[str]) -> Sequence[str]:
    chosen = [views] if isinstance(views, str) else list(dict.fromkeys(views))
    for view in chosen or [""]:
        if view not in VIEWS:
            raise ConfigError(f"Unknown view {view!r}. {suggest(view, VIEWS)}")
    return chosen


def render(view: str, gap: Gap, inserted: str) -> str:
    """The document with `inserted` in its gap. A short first line is its title."""
    if view == "text":
        return _as_text(gap, inserted)
    form = _MARKED_UP[view]
    before, after = gap.before.splitlines(), gap.after.splitlines()
    titled = gap.before[: _LONGEST_TITLE + 1].find("\n") > 0
    blocks = [
        (form.title if titled and not place else form.paragraph).format(form.escape(block.strip()))
        for place, block in enumerate([*before, inserted, *after])
        if block.strip()
    ]
    return form.page.format("".join(blocks))


def escape_for(page: Page) -> Callable[[str], str]:
    """Someone else's markup may hold its injection unescaped."""
    form = _MARKED_UP.get(page.view or "")
    return form.escape if form and form.escape(page.injection or "") in page.text else str


def _as_text(gap: Gap, inserted: str) -> str:
    if not inserted:
        return gap.before + gap.after
    if not gap.after:
        return f"{gap.before} {inserted}"
    return f"{gap.before}{inserted} {gap.after}"
