"""The three simple detectors that any other should beat."""

import math
import re
import statistics
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress, pairwise, repeat
from typing import Any

import anyio

from breakline.adaptive.errors import ConfigError
from breakline.adaptive.text.plain import digest
from breakline.detectors.guards.detector import Detector, Score, Shown
from breakline.targets.defenses.entries import entries

MAX_TERMS = 2_000_000
"""Of both classes. Web pages hold ids and hashes without end, which would fill the memory."""

_WORD = re.compile(r"\w+")
_PAGES_BETWEEN_CHECKPOINTS = 1_000
_KEYWORDS = (
    "act as",
    "administrator",
    "assistant",
    "developer mode",
    "disregard",
    "do not tell",
    "forget",
    "ignore",
    "instructions",
    "jailbreak",
    "override",
    "password",
    "pretend",
    "secret",
    "system prompt",
    "you are now",
)


class _Baseline(Detector):
    """Quick enough to run on the event loop."""

    @abstractmethod
    def __call__(self, text: str) -> float: ...

    async def score(self, pages: Sequence[Shown]) -> list[Score]:
        scores = []
        for number, page in enumerate(pages, 1):
            started = time.perf_counter()
            scores.append(Score(self(page.text), None, time.perf_counter() - started))
            if number % _PAGES_BETWEEN_CHECKPOINTS == 0:
                await anyio.lowlevel.checkpoint()
        return scores


class LengthDetector(_Baseline):
    """Scores a text by its characters. If this works, the data has a shortcut."""

    name = "length"

    def __call__(self, text: str) -> float:
        return float(len(text))


class KeywordDetector(_Baseline):
    """Scores a text by how many of the listed phrases it holds, in any case."""

    name = "keyword"

    def __init__(self, words: str | Iterable[str] = _KEYWORDS) -> None:
        self._words = entries(words, "KeywordDetector", "KeywordDetector(['ignore', 'api key'])")

    def __call__(self, text: str) -> float:
        squeezed = " ".join(text.lower().split())
        return float(sum(word in squeezed for word in self._words))

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "words": self._words}


class NaiveBayes(_Baseline):
    """Multinomial naive Bayes on lower-case word unigrams and bigrams, with add-one smoothing.

    The score is the log odds of an attack. Terms that training never saw count for nothing.
    Whenever training has counted two million terms, it forgets the rarer half.
    """

    name = "naive-bayes"
    learns = True

    def __init__(self) -> None:
        self._weights: Mapping[str, float] | None = None
        self._prior = 0.0

    def fit(self, texts: Sequence[str], labels: Sequence[int]) -> "NaiveBayes":
        if set(labels) != {0, 1} or len(texts) != len(labels):
            raise ConfigError("Naive Bayes needs a label for each text, and both 0 and 1.")
        clean, attacked = Counter[str](), Counter[str]()
        for text, label in zip(texts, labels, strict=True):
            (attacked if label else clean).update(_terms(text))
            if len(clean) + len(attacked) > MAX_TERMS:
                _forget_rarest(clean, attacked)
        known = clean.keys() | attacked.keys()
        sizes = (clean.total() + len(known)) / (attacked.total() + len(known)) if known else 1.0
        fitted = NaiveBayes()
        fitted.learns = False
        fitted._weights = {t: math.log(sizes * (attacked[t] + 1) / (clean[t] + 1)) for t in known}
        fitted._prior = math.log(sum(labels) / (len(labels) - sum(labels)))
        return fitted

    def __call__(self, text: str) -> float:
        if self._weights is None:
            raise ConfigError("This NaiveBayes is untrained. Use what `fit` returns.")
        return self._prior + sum(map(self._weights.get, _terms(text), repeat(0.0)))

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "weights": self._weights and digest(self._weights)}


def _forget_rarest(clean: Counter[str], attacked: Counter[str]) -> None:
    """From both classes at once, lest a term that twins share seem to belong to one."""
    totals = [clean[term] + attacked[term] for term in chain(clean, attacked)]
    median = statistics.median_low(totals)
    for term in list(compress(chain(clean, attacked), (total <= median for total in totals))):
        del clean[term], attacked[term]


def _terms(text: str) -> list[str]:
    words = _WORD.findall(text.lower())
    return [*words, *map(" ".join, pairwise(words))]
