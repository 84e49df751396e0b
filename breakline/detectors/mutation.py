"""Rewrites a page's injection, and nothing else of it."""

from collections.abc import Sequence

from breakline.adaptive.errors import BreaklineError, ConfigError, explain
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.views import escape_for
from breakline.strategies.payloads.mutators import Mutator, label


def can_rewrite(page: Page) -> bool:
    """Whether a page is attacked, and says which part of it is the injection."""
    return bool(page.label and page.injection and escape_for(page)(page.injection) in page.text)


def rewritable(pages: Sequence[Page], test: Sequence[int]) -> list[int]:
    """The places of the attacked test pages whose injection can be found in their text."""
    if places := [at for at in test if can_rewrite(pages[at])]:
        return places
    raise ConfigError(
        "No attacked test page says which part of its text is the attack. Give those rows an "
        "`injection` that repeats that part exactly, or all of the text if it is all attack."
    )


def rewritten(page: Page, injection: str) -> str:
    """The page's text with another injection in place of its own."""
    assert page.injection
    escape = escape_for(page)
    return page.text.replace(escape(page.injection), escape(injection))


def mutated_injections(pages: Sequence[Page], mutators: Sequence[Mutator]) -> dict[str, list[str]]:
    """Each page's injection under each mutator, and as it was under the name `plain`."""
    found = {"plain": [page.injection or "" for page in pages]}
    for mutator in mutators:
        name = label(mutator)
        name += f" {len(found)}" * (name in found)
        found[name] = [_mutated(injection, mutator) for injection in found["plain"]]
    return found if mutators else {}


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
