"""Divides pages into train, validation and test, without parting twins or equal texts."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from breakline.adaptive.errors import ConfigError
from breakline.detectors.data import cells
from breakline.detectors.data.pages import Page, likeness
from breakline.detectors.report import Period, Sizes, SplitFacts

Method = Literal["time", "random", "source"]
Cuts = Sequence[int | date | str]

PARTS = ("train", "validation", "test")
ENOUGH_SOURCES = 20

_TWELVE_MONTHS = (7, 10)
_DEALING_ORDER = ("test", "train", "validation", "train")


@dataclass(frozen=True)
class Split:
    """The place of each page in the corpus, by part."""

    method: Method | Literal["none"]
    rule: str
    train: Sequence[int]
    validation: Sequence[int]
    test: Sequence[int]
    periods: Sequence[Period] = ()
    """Of a sliding split: those that it trains on, then validation's, then the test's."""

    def describe(self, pages: Sequence[Page]) -> SplitFacts:
        return SplitFacts(
            self.method,
            self.rule,
            _sizes(pages, self.train),
            _sizes(pages, self.validation),
            _sizes(pages, self.test),
            timed_pages=sum(bool(page.month or page.date) for page in pages),
            repeated_injections=self._repeats(pages),
        )

    def one_class(self, pages: Sequence[Page]) -> str | None:
        """What is wrong with the first part that lacks clean or attacked pages."""
        for part in reversed(PARTS):
            sizes = _sizes(pages, getattr(self, part))
            if not all(sizes):
                return (
                    f"The {part} part has {sizes.attacked:,} attacked and {sizes.clean:,} "
                    f"clean pages under the {self.method} split ({self.rule})."
                )
        return None

    def _repeats(self, pages: Sequence[Page]) -> int:
        """How many pages have an injection that an earlier part holds."""
        earlier: set[bytes] = set()
        repeats = 0
        for part in PARTS if self.train else ():
            texts = filter(None, (pages[at].injection for at in getattr(self, part)))
            squeezed = [likeness(text) for text in texts]
            repeats += sum(text in earlier for text in squeezed)
            earlier.update(squeezed)
        return repeats


def split_pages(
    pages: Sequence[Page], method: Method | None, cuts: Cuts | None, seed: int
) -> Split:
    """By default: by time if the pages allow it, else by source if there are many, else random."""
    if cuts is not None and method not in (None, "time"):
        raise ConfigError(f"Cuts belong to the time split, not the {method} split.")
    if len({page.label for page in pages}) < 2:
        kind = "attacked" if pages and pages[0].label else "clean"
        raise ConfigError(
            f"The data has one class: all {len(pages):,} pages are {kind}. Training, or setting a "
            "threshold, needs both. For a trained detector, give its --threshold."
        )
    method = method or ("time" if cuts else _default_method(pages))
    split = _by_time(pages, cuts) if method == "time" else _dealt(pages, method, seed)
    if problem := split.one_class(pages):
        fix = "move the --cuts, or use --split random" if method == "time" else "add more pages"
        raise ConfigError(f"{problem} Each part needs both classes: {fix}.")
    return split


def sliding_splits(pages: Sequence[Page], width: int) -> list[Split]:
    """As for a detector retrained each month: train on up to `width`, validate on one, test on one.

    A split with a part that lacks a class is left out.
    """
    places: defaultdict[Any, list[int]] = defaultdict(list)
    for at, period in enumerate(_periods_of(_times_of(pages))):
        places[period].append(at)
    periods, found = sorted(places), []
    for last in range(2, len(periods)):
        *train, validation, test = span = periods[max(0, last - 1 - width) : last + 1]
        trained = [at for period in train for at in places[period]]
        split = Split("time", f"test on {test}", trained, places[validation], places[test], span)
        if not split.one_class(pages):
            found.append(split)
    if not found:
        raise ConfigError("A calendar needs three months in a row that each hold both classes.")
    return found


def groups(pages: Sequence[Page], by: Literal["pair", "source"]) -> list[int]:
    """For each page, the first page of its group. Twins are one group, and so are equal texts."""
    leaders = list(range(len(pages)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    for field in {"pair", "_likeness", by}:
        firsts: dict[Hashable, int] = {}
        for at, page in enumerate(pages):
            if (name := getattr(page, field)) is not None:
                first, second = sorted((leader(firsts.setdefault(name, at)), leader(at)))
                leaders[second] = first
    return [leader(at) for at in range(len(pages))]


def _times_of(pages: Sequence[Page]) -> list[Any]:
    """Each page's date or else its month. Twins take the later, so that no future is trained on."""
    for field in ("date", "month"):
        if None not in (times := [getattr(page, field) for page in pages]):
            pairs = groups(pages, "pair")
            latest = dict(sorted(zip(pairs, times, strict=True)))
            return [latest[pair] for pair in pairs]
    untimed = sum(page.date is None and page.month is None for page in pages)
    problem = f"{untimed:,} of {len(pages):,} have neither" if untimed else "these mix the two"
    raise ConfigError(
        f"A split by time needs a month on every page, or a date on every page, and {problem}. "
        "Add them, or use --split random."
    )


def _periods_of(times: Sequence[Any]) -> list[Any]:
    """Dates as the first of their month, unless that leaves too few to cut."""
    months = [time.replace(day=1) if isinstance(time, date) else time for time in times]
    return months if len(set(months)) >= len(PARTS) else list(times)


def _default_method(pages: Sequence[Page]) -> Method:
    if all(page.date for page in pages) or all(page.month for page in pages):
        split = _by_time(pages, None)
        if split.train and split.validation and split.test:
            return "time"
    if all(page.source for page in pages):
        sources = groups(pages, "source")
        sizes = Counter(sources)
        if len(sizes) >= ENOUGH_SOURCES and max(sizes.values()) <= len(pages) / 4:
            split = _dealt(pages, "source", 0)
            return "random" if split.one_class(pages) else "source"
    return "random"


def _by_time(pages: Sequence[Page], cuts: Cuts | None) -> Split:
    times = _times_of(pages)
    first, second = _default_cuts(times) if cuts is None else _read_cuts(cuts, times[0])
    parts: list[list[int]] = [[], [], []]
    for at, time in enumerate(times):
        parts[(time >= first) + (time >= second)].append(at)
    unit = "month " if isinstance(first, int) else ""
    return Split("time", f"validation from {unit}{first}, test from {unit}{second}", *parts)


def _default_cuts(times: Sequence[Any]) -> Sequence[Any]:
    if isinstance(times[0], int) and max(times) <= 12:
        return _TWELVE_MONTHS
    periods = sorted(set(_periods_of(times)))
    return periods[len(periods) // 2], periods[len(periods) * 3 // 4]


def _read_cuts(cuts: Cuts, like: object) -> Sequence[Any]:
    try:
        read: list[Any] = [cells.read_month(cut, None) for cut in cuts]
    except (ConfigError, TypeError):
        read = []
    if len(read) != 2 or any(type(cut) is not type(like) for cut in read) or read[0] >= read[1]:
        example = "7,10" if isinstance(like, int) else "2024-07-01,2024-10-01"
        raise ConfigError(
            f"cuts is {cuts!r}; expected where validation and then test begin, such as {example}."
        )
    return read


def _dealt(pages: Sequence[Page], method: Method, seed: int) -> Split:
    """Half, a quarter and a quarter of the groups, with each mix of classes dealt in turn."""
    if method == "source" and (unsourced := sum(page.source is None for page in pages)):
        raise ConfigError(
            f"A split by source needs a source on every page, and {unsourced:,} of "
            f"{len(pages):,} have none. Add them, or use --split random."
        )
    by: Literal["pair", "source"] = "source" if method == "source" else "pair"
    members: defaultdict[int, list[int]] = defaultdict(list)
    for at, group in enumerate(groups(pages, by)):
        members[group].append(at)
    deck = list(members.values())
    random.Random(f"split/{seed}").shuffle(deck)
    parts: dict[str, list[int]] = {part: [] for part in PARTS}
    dealt: Counter[frozenset[int]] = Counter()
    for hand in deck:
        mix = frozenset(pages[at].label for at in hand)
        parts[_DEALING_ORDER[dealt[mix] % len(_DEALING_ORDER)]] += hand
        dealt[mix] += 1
    rule = f"50% train, 25% validation and 25% test, by {by}"
    return Split(method, rule, *(sorted(parts[part]) for part in PARTS))


def _sizes(pages: Sequence[Page], places: Sequence[int]) -> Sizes:
    attacked = sum(pages[at].label for at in places)
    return Sizes(attacked, len(places) - attacked)
