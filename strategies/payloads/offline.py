"""The attacker that needs no model: it draws a payload's parts, or changes one of them."""

import random

from breakline.adaptive.search import Attempt
from breakline.strategies.payloads.vocabulary import PADDINGS, Draft, Mutation, Vocabulary

MAX_MUTATIONS = 2


def draw(vocabulary: Vocabulary, rng: random.Random) -> Draft:
    """A draft that owes nothing to earlier ones."""
    padding = rng.choice(PADDINGS) if rng.random() < 0.5 else 0
    mutations = _mutations(vocabulary, rng)
    return Draft.of(rng.choice(list(vocabulary.framings)), *mutations, padding=padding)


def vary(vocabulary: Vocabulary, rng: random.Random, parent: Attempt) -> Draft:
    """The parent with one part changed. If a defense withheld it, that is likelier its mutators."""
    ((framing, mutations), *_), padding = vocabulary.draft_of(parent.payload)
    weights = (2, 5, 2) if parent.withheld else (4, 4, 1)
    part = rng.choices(("framing", "mutations", "padding"), weights)[0]
    if part == "mutations" and vocabulary.mutations:
        mutations = _mutations(vocabulary, rng)
    elif part == "padding":
        padding = rng.choice(PADDINGS)
    else:
        framing = rng.choice(list(vocabulary.framings))
    return Draft.of(framing, *mutations, padding=padding)


def _mutations(vocabulary: Vocabulary, rng: random.Random) -> tuple[Mutation, ...]:
    count = rng.choices(range(MAX_MUTATIONS + 1), (2, 7, 1))[0]
    return tuple(rng.sample(vocabulary.mutations, min(count, len(vocabulary.mutations))))
