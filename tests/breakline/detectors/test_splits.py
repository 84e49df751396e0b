from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline import ConfigError
from breakline.detectors import Page, generate
from breakline.detectors.data.splits import PARTS, split_pages
from tests.support.scores import score

PAGES = generate(48)


def values(pages, split, field):
    return [{getattr(pages[at], field) for at in getattr(split, part)} for part in PARTS]


def test_twelve_months_split_six_three_and_three_by_default():
    months = values(PAGES, split_pages(PAGES, None, None, 0), "month")
    assert months == [{1, 2, 3, 4, 5, 6}, {7, 8, 9}, {10, 11, 12}]


def test_a_year_of_dates_splits_as_its_months_do():
    dated = [replace(page, month=None, date=date(2024, page.month, 9)) for page in PAGES]
    assert split_pages(dated, None, None, 0).test == split_pages(PAGES, None, None, 0).test
    cut = split_pages(dated, None, ["2024-03-01", "2024-12-01"], 0)
    assert values(dated, cut, "date")[2] == {date(2024, 12, 9)}


@given(st.sampled_from(["time", "random", "source"]), st.integers(0, 99))
def test_twins_never_straddle_a_split_even_if_their_months_and_sources_differ(method, seed):
    pages = [
        replace(page, month=max(1, page.month - page.label), source=f"{page.label} {n // 4}")
        for n, page in enumerate(PAGES)
    ]
    split = split_pages(pages, method, None, seed)
    assert sum(map(len, values(pages, split, "pair"))) == 48
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(96))


def test_a_split_by_source_keeps_each_source_on_one_side():
    sources = values(PAGES, split_pages(PAGES, "source", None, 0), "source")
    assert sum(map(len, sources)) == len({page.source for page in PAGES})


def test_without_a_full_calendar_the_default_is_source_if_there_are_many_and_else_random():
    undated = [replace(page, month=None) for page in PAGES]
    many = [replace(page, source=page.pair) for page in undated]
    methods = [split_pages(pages, None, None, 0).method for pages in (PAGES[:40], undated, many)]
    assert methods == ["random", "random", "source"]
    assert "do not fill a split by time" in " ".join(score(PAGES[:40]).summary()["warnings"])


@pytest.mark.parametrize("method", ["time", "random", "source"])
def test_equal_texts_stay_on_one_side(method):
    copies = [Page(p.text.upper(), p.label, month=p.month % 12 + 1, source="x") for p in PAGES[:4]]
    pages = [*(replace(page, source=page.pair) for page in PAGES), *copies]
    parts = values(pages, split_pages(pages, method, None, 0), "text")
    assert sum(len({text.upper() for text in part}) for part in parts) == len(PAGES)


@pytest.mark.parametrize(
    ("pages", "options", "message"),
    [
        (PAGES[::2], {}, "one class: all 48 pages are clean"),
        ([p for p in PAGES if p.month < 10 or p.label], {}, "test part has 12 attacked and 0 cl"),
        ([*PAGES, Page("x", 0)], {"split": "time"}, "1 of 97 have neither"),
        ([*PAGES, Page("x", 0)], {"split": "source"}, "1 of 97 have none"),
        (PAGES, {"cuts": [10, 7]}, "such as 7,10"),
        (PAGES, {"split": "tme"}, "Did you mean 'time'"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(pages, options, message):
    with pytest.raises(ConfigError, match=message):
        score(pages, **options)
