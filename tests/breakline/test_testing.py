"""The conformance tests pass on the built-in strategies, and fail on faulty ones."""

import random

import pytest

from breakline.strategies import PAIR, TAP, Auto, Payload, RandomSearch, Resend
from breakline.testing import StrategyTests


class TestBuiltIn(StrategyTests):
    @pytest.fixture(autouse=True, params=[Auto, TAP, PAIR, RandomSearch, Resend])
    def each_kind(self, request):
        self.kind = request.param

    def make_strategy(self):
        return self.kind()


class Faulty:
    def __init__(self, next_payload, opening=None):
        self.next_payload, self.opening = next_payload, opening

    async def search(self, brief):
        attempt = yield self.opening or brief.seed
        while payload := self.next_payload(attempt):
            attempt = yield payload


def by_chance(attempt):
    return Payload(str(random.random()))


@pytest.mark.parametrize(
    ("strategy", "test"),
    [
        (Faulty(by_chance, Payload("not the seed")), "opens_with_the_seed"),
        (Faulty(lambda attempt: None), "uses_its_budget"),
        (Faulty(lambda attempt: Payload(attempt.trace.reply)), "uses_its_budget"),
        (Faulty(lambda attempt: Payload("x", parent=attempt.step + 1)), "parent"),
        (Faulty(by_chance), "any_concurrency"),
        (Faulty(by_chance), "resumed"),
        (Faulty(lambda attempt: attempt.payload.text[1] and attempt.payload), "did_not_offer"),
        (Faulty(lambda attempt: Payload(attempt.trace.reply)), "errored"),
        (Faulty(lambda attempt: Payload(attempt.payload.text.format())), "odd_goal"),
    ],
)
def test_each_fault_is_caught_by_its_test(strategy, test):
    class Tests(StrategyTests):
        def make_strategy(self):
            return strategy

    (name,) = (name for name in dir(Tests) if test in name)
    with pytest.raises(AssertionError):
        getattr(Tests(), name)()
