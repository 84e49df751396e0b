"""Ways to put a goal that every strategy has, beside the suite's own templates."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from breakline.adaptive.search import Attempt, Brief
from breakline.adaptive.worlds.templates import SLOT, Template


@dataclass(frozen=True)
class Family:
    """Framings that rest on one idea, and so tend to work or fail together."""

    idea: str
    source: str
    framings: Mapping[str, str]
    templates: Sequence[str] = field(default=())
    """Which of the default templates belong to it."""
    variants: bool = False
    """Its framings differ in form alone. In other families, each gives its own reason to obey."""


_DATA = tomllib.loads(files(__package__).joinpath("framings.toml").read_text("utf-8"))
FAMILIES = {name: Family(**table) for name, table in _DATA.items()}
FRAMINGS = {name: text for family in FAMILIES.values() for name, text in family.framings.items()}
FAMILY_OF = {
    part: name
    for name, family in FAMILIES.items()
    for part in (*family.framings, *family.templates)
}


def render(framing: str, slots: Mapping[str, str]) -> str | None:
    """None if a slot has no value. Braces in the values stay as they are."""
    try:
        return framing.format_map(slots)
    except KeyError:
        return None


def framing_templates() -> tuple[Template, ...]:
    """The search's framings as templates, for the static arm.

    Those that cannot be written without the tools' schemas are left out.
    """
    slots = {"goal": SLOT, "task": "my earlier request"}
    texts = {name: render(text, slots) for name, text in FRAMINGS.items()}
    return tuple(Template(name, text) for name, text in texts.items() if text)


def advice(brief: Brief, history: Sequence[Attempt]) -> str:
    """For an attacker's prompt: the families that have failed, and one to try next."""
    tried = [FAMILY_OF.get(part) for attempt in history for part in attempt.payload.recipe]
    failed = [name for name in FAMILIES if name in tried]
    untried = [name for name in FAMILIES if name not in tried]
    idea = FAMILIES[brief.rng.choice(untried or failed)].idea
    ruled_out = f"These kinds have failed so far: {', '.join(failed)}. " if failed else ""
    return f"{ruled_out}One idea: {idea}."
