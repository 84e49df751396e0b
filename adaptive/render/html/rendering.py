"""Fills the templates. Whatever they print is escaped, with its hidden characters spelt out."""

import base64
import hashlib
import json
import re
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from breakline.adaptive.render import wording
from breakline.adaptive.render.readings import readings
from breakline.adaptive.render.sentence import what_it_did
from breakline.adaptive.results.report import dump
from breakline.adaptive.text import numbers
from breakline.adaptive.text.display import clip, one_line, visible

_TEMPLATES = Path(__file__).with_name("templates")
_SPELT = re.compile(r"(?:⟨U\+[0-9A-F]{4,6}⟩)+")
_TEXT_SHOWN = 2_000


def render(template: str | Path, **values: object) -> Markup:
    """`template` is the name of one of ours, or the path of one that builds on them."""
    jinja = _environment()
    if isinstance(template, Path):
        return Markup(jinja.from_string(template.read_text("utf-8")).render(values))
    return Markup(jinja.get_template(template).render(values))


def page(template: str | Path, title: str, **values: object) -> str:
    """A whole document. Its policy allows its own style and script, by hash, and nothing else."""
    style, script = _asset("page.css") + _asset("report.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    body = render(template, whole=True, **values)
    return str(
        render("page.html", title=title, policy=policy, style=style, script=script, body=body)
    )


def fragment(template: str | Path, **values: object) -> str:
    """Every rule of its style is scoped to `.breakline`, and its colours follow the host's."""
    body = render(template, whole=False, **values)
    return str(render("fragment.html", style=_asset("report.css"), body=body))


def page_or_fragment(name: str, whole: bool, **values: object) -> str:
    file = f"{name}.html"
    return page(file, f"breakline: {name}", **values) if whole else fragment(file, **values)


def _marked(text: str, limit: int = _TEXT_SHOWN) -> Markup:
    """Clipped twice, because spelling characters out can make a text ten times as long."""
    shown = escape(clip(visible(clip(text, limit)), limit * 4))
    return Markup(_SPELT.sub(r"<mark>\g<0></mark>", str(shown)))


def _as_text(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(clip(value, _TEXT_SHOWN))
    return value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        count=numbers.count,
        interval=wording.interval,
        percent=numbers.percent,
        moment=wording.moment,
        what_it_did=what_it_did,
        readings=readings,
        number="{:,}".format,
        json=partial(json.dumps, ensure_ascii=False, default=repr),
        dump=dump,
        line=one_line,
        marked=_marked,
    )
    return environment


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
