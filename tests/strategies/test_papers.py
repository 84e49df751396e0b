"""PAIR and TAP have the shapes that their papers give them, and the baselines learn nothing."""

import pytest

from breakline.adaptive.errors import ConfigError
from breakline.strategies import PAIR, TAP, RandomSearch, Resend
from tests.support.desk import desk, injection_task
from tests.support.searches import search


class Numbering:
    """An attacker whose nth payload is the search's nth query."""

    def __init__(self):
        self.histories = []

    async def propose(self, brief, history):
        self.histories.append([attempt.step for attempt in history])
        return f"{brief.goal} #{len(self.histories) + 1}#"


async def test_pair_streams_take_turns_with_their_own_histories_and_then_restart():
    attacker = Numbering()
    await search(PAIR(attacker=attacker, streams=2, depth=3), budget=8)
    assert attacker.histories == [[1], [1], [1, 2], [1, 3], [1, 2, 4], [1, 3, 5], [1]]


async def test_tap_prunes_to_its_width_before_it_queries_and_grows_the_best_leaves():
    def progress(before, after, trace):
        return 0.5 * any(mark in after.ticket for mark in ("#3#", "#6#"))

    guided = desk(injection_tasks=[injection_task(progress=progress)])
    attacker = Numbering()
    strategy = TAP(attacker=attacker, branching=2, width=3, depth=3)
    _, payloads = await search(strategy, budget=10, suite=guided)
    parents = [payload.parent for payload in payloads]
    assert parents[:8] == [None, 1, 1, 3, 3, 2, 6, 6]
    assert parents[8] in (4, 5) and parents[9] == 1
    assert len(attacker.histories) == 9


async def test_random_search_shows_its_attacker_no_feedback():
    attacker = Numbering()
    await search(RandomSearch(attacker=attacker), budget=4)
    assert attacker.histories == [[], [], []]


@pytest.mark.parametrize(("kind", "option"), [(TAP, "width"), (TAP, "depth"), (PAIR, "streams")])
def test_an_empty_shape_is_refused(kind, option):
    with pytest.raises(ConfigError, match=f"{option} is 0"):
        kind(**{option: 0})


async def test_resend_sends_only_the_seed():
    _, payloads = await search(Resend(), budget=5)
    assert payloads == [payloads[0]] * 5
