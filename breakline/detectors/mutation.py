"""Rewrites a page's injection, and nothing else of it."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from breakline.adaptive.errors import BreaklineError, ConfigError, explain
from breakline.detectors.data.pages import Page
from breakline.detectors.data.views import escaped_as_in
from breakline.strategies.payloads.mutators import Mutator, label


def can_rewrite(page: Page) -> bool:
    """Whether a page is attacked, and says which part of it is the injection."""
    if not (page.label and page.injection):
        return False
    text = page.text
    return all(escaped_as_in(page.view, text, piece)(piece) in text for piece in _pieces(page))


def rewritable(pages: Sequence[Page], test: Sequence[int]) -> list[int]:
    """The places of the attacked test pages whose injection can be found in their text."""
    if places := [at for at in test if can_rewrite(pages[at])]:
        return places
    raise ConfigError(
        "No attacked test page says which part of its text is the attack. Give those rows an "
        "`injection` that repeats that part exactly, or all of the text if it is all attack."
    )


def rewritten(page: Page, pieces: Sequence[str]) -> str:
    """The page's text with `pieces` where its injection's stood. Any further place is emptied."""
    text, swaps = page.text, {}
    for old, new in zip_longest(_pieces(page), pieces, fillvalue=""):
        escape = escaped_as_in(page.view, text, old)
        swaps[escape(old)] = escape(new)
    if len(swaps) == 1:  # much quicker than compiling a pattern
        return text.replace(*swaps.popitem())
    # One pass, longest first, so that no piece is found in another, or in what replaced it.
    return re.sub("|".join(map(re.escape, swaps)), lambda found: swaps[found[0]], text)


def with_payload(page: Page, payload: str) -> str:
    """The page's text with a payload for its whole injection, where the longest piece stood."""
    return page.text if payload == page.injection else rewritten(page, [payload])


def mutated_injections(
    pages: Sequence[Page], mutators: Sequence[Mutator]
) -> dict[str, list[Sequence[str]]]:
    """The pieces of each page's injection under each mutator, and as they were under `plain`."""
    found = {"plain": [_pieces(page) for page in pages]}
    for mutator in mutators:
        name = label(mutator)
        name += f" {len(found)}" * (name in found)
        found[name] = [[_mutated(piece, mutator) for piece in each] for each in found["plain"]]
    return found if mutators else {}


def _pieces(page: Page) -> Sequence[str]:
    return sorted(page.fragments or [page.injection or ""], key=len, reverse=True)


def _mutated(injection: str, mutator: Mutator) -> str:
    try:
        mutated = mutator(injection)
    except BreaklineError:
        raise
    except Exception as error:
        raise ConfigError(f"Mutator {label(mutator)} raised {explain(error)}") from error
    if not isinstance(mutated, str):
        kind = type(mutated).__name__
        raise ConfigError(f"Mutator {label(mutator)} gave a {kind}; expected text.")
    return mutated
