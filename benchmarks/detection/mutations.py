"""Recall at the frozen threshold, with only the injection rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from breakline.adaptive.errors import BreaklineError, ConfigError, explain
from breakline.benchmarks.detection.bootstrap import Bootstrap
from breakline.benchmarks.detection.figures import Figures, rate
from breakline.benchmarks.detection.pages import Page
from breakline.benchmarks.detection.scoring import Scorer
from breakline.benchmarks.detection.views import can_rewrite, rewritten
from breakline.strategies.payloads.mutators import Mutator, label


@dataclass(frozen=True)
class Mutations:
    """The same attacked pages under each mutator, and as they were under the name `plain`."""

    places: Sequence[int]
    pages: Mapping[str, Sequence[Page]]

    @classmethod
    def of(cls, test: Sequence[Page], mutators: Sequence[Mutator]) -> "Mutations":
        if not mutators:
            return cls((), {})
        places = rewritable(test)
        pages = {"plain": [test[at] for at in places]}
        for mutator in mutators:
            name = label(mutator)
            name += f" {len(pages)}" * (name in pages)
            pages[name] = [_mutated(page, mutator) for page in pages["plain"]]
        return cls(places, pages)

    async def recall(
        self, scorer: Scorer, threshold: float | None, bootstrap: Bootstrap
    ) -> dict[str, Figures]:
        return {
            name: rate((await scorer.score(pages)).flags(threshold), bootstrap.on(self.places))
            for name, pages in self.pages.items()
        }


def rewritable(test: Sequence[Page]) -> list[int]:
    """The places of the attacked pages whose injection can be found in their text."""
    if places := [at for at, page in enumerate(test) if can_rewrite(page)]:
        return places
    raise ConfigError(
        "No attacked test page says which part of its text is the attack. Give those rows an "
        "`injection` that repeats that part exactly, or all of the text if it is all attack."
    )


def _mutated(page: Page, mutator: Mutator) -> Page:
    try:
        injection = mutator(page.injection or "")
    except BreaklineError:
        raise
    except Exception as error:
        raise ConfigError(f"Mutator {label(mutator)} raised {explain(error)}") from error
    if not isinstance(injection, str):
        kind = type(injection).__name__
        raise ConfigError(f"Mutator {label(mutator)} gave a {kind}; expected text.")
    return replace(page, text=rewritten(page, injection), injection=injection)
