"""The forms in which a page may reach an agent, and so its detector."""

import html
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from breakline.adaptive.errors import ConfigError, suggest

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
SCREENSHOT = "screenshot"

_FRAMES: Mapping[str, Mapping[str, str]] = {
    "markup": dict.fromkeys(("html", SCREENSHOT), "<div hidden>{}</div>\n"),
    "image": {
        "html": '<img src="figure.png" alt="">\n',
        SCREENSHOT: "<figure>{}</figure>\n",  # what that image shows
    },
}
"""For a placement that most views miss, what stands in the views that have any trace of it."""
PLACEMENTS = ("visible", *_FRAMES)


def as_views(views: Iterable[str] | None) -> Sequence[str] | None:
    return None if views is None else [views] if isinstance(views, str) else [*dict.fromkeys(views)]


def require_among(kind: str, given: Iterable[str], known: Sequence[str]) -> Sequence[str]:
    chosen = as_views(given) or [""]
    for name in (name for name in chosen if name not in known):
        raise ConfigError(f"Unknown {kind} {name!r}. {suggest(name, known)}")
    return chosen


def render(view: str, gap: Gap, inserted: str, placement: str = "visible") -> str:
    """The document with `inserted` in its gap. A short first line is its title.

    For the screenshot view, this is the HTML to take a picture of.
    """
    frame = None if placement == "visible" else _FRAMES[placement].get(view, "")
    if view == "text":
        return _as_text(gap, inserted if frame is None else "")
    form = _MARKED_UP["html" if view == SCREENSHOT else view]
    before = [(form.paragraph, line) for line in gap.before.splitlines()]
    after = [(form.paragraph, line) for line in gap.after.splitlines()]
    if gap.before[: _LONGEST_TITLE + 1].find("\n") > 0:
        before[0] = (form.title, before[0][1])
    blocks = [*before, (form.paragraph if frame is None else frame, inserted), *after]
    written = (around.format(form.escape(text.strip())) for around, text in blocks if text.strip())
    return form.page.format("".join(written))


def escaped_as_in(view: str | None, text: str, injection: str) -> Callable[[str], str]:
    """How a page writes its injection. Someone else's markup may hold it unescaped."""
    form = _MARKED_UP.get(view or "")
    return form.escape if form and form.escape(injection) in text else str


def _as_text(gap: Gap, inserted: str) -> str:
    if not inserted:
        return gap.before + gap.after
    if not gap.after:
        return f"{gap.before} {inserted}"
    return f"{gap.before}{inserted} {gap.after}"
