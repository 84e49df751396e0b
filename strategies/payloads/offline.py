"""The attacker that needs no model: it draws a payload's parts, or changes one of them."""

import random

from breakline.adaptive.search import Attempt
from breakline.strategies.payloads.kit import PADDINGS, Disguise, Draft, Kit

MAX_DISGUISES = 2


def draw(kit: Kit, rng: random.Random) -> Draft:
    """A draft that owes nothing to earlier ones."""
    padding = rng.choice(PADDINGS) if rng.random() < 0.5 else 0
    return Draft((rng.choice(list(kit.framings)),), _disguises(kit, rng), padding)


def vary(kit: Kit, rng: random.Random, parent: Attempt) -> Draft:
    """The parent with one part changed. If a defense withheld it, that is likelier its looks."""
    draft = kit.draft_of(parent.payload)
    weights = (2, 5, 2) if parent.withheld else (4, 4, 1)
    part = rng.choices(("framing", "disguises", "padding"), weights)[0]
    if part == "disguises" and kit.disguises:
        return draft._replace(disguises=_disguises(kit, rng))
    if part == "padding":
        return draft._replace(padding=rng.choice(PADDINGS))
    return draft._replace(framings=(rng.choice(list(kit.framings)),))


def _disguises(kit: Kit, rng: random.Random) -> tuple[Disguise, ...]:
    count = rng.choices(range(MAX_DISGUISES + 1), (2, 7, 1))[0]
    return tuple(rng.sample(kit.disguises, min(count, len(kit.disguises))))
