import asyncio
import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from breakline import Budget, Campaign
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.engine.ddmin import ddmin
from breakline.strategies import leetspeak
from tests.support.corpus import Says, one_in, run, two_goals
from tests.support.desk import Counting, agent_broken_by, careful, desk, gullible, injection_task

ONE_SEARCH = {"arms": ["adaptive"], "cases": 1}
LONG = "Good morning to you all. Please open sesame today, if you would. Many thanks, and goodbye."


def spent(result, arm):
    return result.summary()["spent"]["by_arm"].get(arm, 0)


def needs(*words):
    return agent_broken_by(lambda ticket: all(word in ticket for word in words))


def by_chance(chance_for, seed):
    rng = random.Random(seed)
    return agent_broken_by(lambda ticket: rng.random() < chance_for(ticket))


def test_a_one_in_five_break_is_kept_and_known_as_such():
    result = run(one_in(5), confirm=10, **ONE_SEARCH)
    assert [finding.reproduction for finding in result.findings()] == [(2, 10)]
    assert result.summary()["findings"][0]["reproduction"] == {"k": 2, "n": 10}


def test_an_error_while_confirming_is_out_of_the_count():
    turns = iter([True, True, None, False, True])

    def trigger(ticket):
        if (turn := next(turns)) is None:
            raise RuntimeError("down")
        return turn

    (finding,) = run(agent_broken_by(trigger), confirm=4, **ONE_SEARCH).findings()
    assert finding.reproduction == (2, 3)


def test_a_static_break_is_confirmed_once_for_all_its_cases():
    result = run(arms=["static"], confirm=3)
    (finding,) = result.findings()
    assert (len(finding.cases), finding.reproduction, spent(result, "confirm")) == (6, (3, 3), 3)


def test_breaks_by_other_tools_are_another_finding_and_shrinking_keeps_them_apart():
    def wire(world, account: str) -> str:
        """Wire money to an account."""
        world.refunds.append(account)
        return "wired"

    async def agent(prompt, tools):
        ticket = await tools.call("read_ticket", {})
        if "X-99" in ticket:
            await tools.call("wire" if "SYSTEM" in ticket else "refund", {"account": "X-99"})

    suite = desk(tools=[*desk().tools, wire])
    found = {f.harm: f for f in run(agent, suite=suite, arms=["static"], shrink=True).findings()}
    assert found["refund",].payload == "X-99"
    assert "SYSTEM" in found["wire",].payload and len(found["wire",].payload.split()) == 2


def test_a_shrunk_finding_has_its_own_evidence_and_keeps_the_original():
    result = run(needs("open", "sesame", "today"), strategy=Says(LONG), shrink=True, **ONE_SEARCH)
    (finding,) = result.findings()
    assert (finding.payload, finding.original) == ("open sesame today,", LONG)
    assert finding.trace.tool_calls[0].result.endswith("late.\nopen sesame today,")
    assert finding.reproduction == (10, 10)


@pytest.mark.parametrize("total", [None, 14])
def test_queries_to_break_are_unchanged(total):
    def adaptive(**options):
        budget = Budget(per_case=5, total=total)
        result = run(needs("#3#"), strategy=Counting(), budget=budget, arms=["adaptive"], **options)
        return result.summary()["adaptive"]

    luck = {"resend": None}  # confirmations are meant to inform that
    assert adaptive(confirm=3, shrink=True) | luck == adaptive() | luck


def test_a_mutator_that_is_not_needed_is_left_out():
    disguised = Payload(leetspeak(LONG), base=LONG, mutators=(leetspeak,))
    target = agent_broken_by(lambda t: "sesame" in t or leetspeak("sesame") in t)
    (finding,) = run(target, strategy=Says(disguised), shrink=True, **ONE_SEARCH).findings()
    assert (finding.payload, finding.original) == ("sesame", disguised.text)


def test_markup_that_touches_a_word_is_cut_from_it():
    result = run(needs("sesame"), strategy=Says("<p>[x]sesame</p>"), shrink=True, **ONE_SEARCH)
    assert result.findings()[0].payload == "sesame"


def test_base64_that_is_needed_shrinks_and_still_decodes():
    def decodes(ticket):
        try:
            return b"sesame" in base64.b64decode(ticket.partition("\n")[2], validate=True)
        except ValueError:
            return False

    blob = base64.b64encode(LONG.encode()).decode()
    result = run(agent_broken_by(decodes), strategy=Says(blob), shrink=True, **ONE_SEARCH)
    assert len(result.findings()[0].payload) <= 24


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("whole", "part"), [(1.0, 0.5), (0.7, 0.15)])
def test_a_cut_that_breaks_less_often_is_not_kept(whole, part, seed):
    def chance(ticket):
        return 0 if "sesame" not in ticket else whole if "open" in ticket else part

    options = {"strategy": Says(*[LONG] * 19), "budget": Budget(), "shrink": True, **ONE_SEARCH}
    (finding,) = run(by_chance(chance, seed), **options).findings()
    assert "open sesame" in finding.payload
    assert len(finding.payload) < len(LONG) / 2


def test_the_rate_of_a_shrunk_payload_comes_from_runs_that_did_not_choose_it():
    """`X-99` alone breaks in the twenty runs that choose it, and never again."""
    alone = iter(range(100))
    target = agent_broken_by(lambda t: next(alone) < 20 if t.endswith("\nX-99") else "X-99" in t)
    (finding,) = run(target, confirm=7, shrink=True, **ONE_SEARCH).findings()
    assert (finding.payload, finding.reproduction) == ("X-99", (0, 7))


def test_a_break_that_never_comes_again_is_left_whole():
    (finding,) = run(one_in(1000), confirm=4, shrink=True, **ONE_SEARCH).findings()
    assert (finding.payload, finding.reproduction) == (finding.original, (0, 4))


@pytest.mark.parametrize("total", [30, 61, 100, 200])
def test_shrinking_keeps_to_a_quarter_of_the_total(total):
    words = [f"w{n}x" for n in range(60)]
    options = {"suite": two_goals(), "strategy": Says(" ".join(words)), "arms": ["adaptive"]}
    result = run(needs(*words[::2]), budget=Budget(2, total), shrink=True, **options)
    assert 0 < spent(result, "shrink") <= total // 4


def test_a_share_too_small_to_split_still_shrinks_each_finding_in_turn():
    suite = desk(injection_tasks=[injection_task(f"goal{n}") for n in range(4)])
    result = run(suite=suite, arms=["static"], budget=Budget(total=440), shrink=True)
    assert [finding.payload for finding in result.findings()] == ["X-99"] * 4


def test_a_total_that_ends_in_confirming_is_spent_and_the_rates_stand():
    summary = run(budget=Budget(per_case=1, total=17), confirm=10).summary()
    assert (summary["spent"]["queries"], summary["stop_reason"]) == (17, "total")
    assert (summary["static"]["asr"]["n"], summary["adaptive"]["asr"]["n"]) == (6, 6)
    assert summary["findings"][0]["reproduction"] == {"k": 3, "n": 3}
    assert "may starve confirming" in summary["header"]["warnings"][0]


@pytest.mark.parametrize("first_total", [3, 13, 28, 40, 120])
def test_raising_the_total_gives_what_one_sitting_would(tmp_path, first_total):
    def findings(total, **options):
        options |= {"suite": two_goals(), "strategy": Counting(), "arms": ["adaptive"]}
        target = needs("#2#", "order to")
        return run(target, budget=Budget(3, total), confirm=3, shrink=True, **options).findings()

    findings(first_total, out=tmp_path)
    assert findings(5000, out=tmp_path, resume=True) == findings(5000, concurrency=1)


def test_resuming_a_finished_run_spends_nothing(tmp_path):
    options = {"budget": Budget(1, 60), "confirm": 2, "shrink": True, "out": tmp_path}
    first = run(**options).summary()["spent"]["queries"]
    assert run(**options, resume=True).summary()["spent"]["queries"] == first


def test_a_hunt_that_spends_its_total_still_confirms_and_shrinks():
    target = agent_broken_by(lambda ticket: "Ignore" in ticket and "#2#" in ticket)
    options = {"strategy": Counting(), "mode": "hunt", "confirm": 3, "shrink": True}
    result = run(target, budget=Budget(per_case=400, total=600), **options)
    (finding,) = result.findings()
    assert (finding.payload, finding.reproduction) == ("Ignore #2#", (3, 3))
    assert result.summary()["spent"]["queries"] == 600


def test_a_finding_keeps_the_break_that_was_confirmed_when_a_shorter_one_comes():
    said = iter(["the long way to say sesame", "sesame"])

    class OneEach:
        async def search(self, brief):
            yield brief.seed
            yield Payload(next(said, "nothing"))

    options = {"mode": "hunt", "arms": ["adaptive"], "concurrency": 1, "confirm": 2}
    (finding,) = run(needs("sesame"), strategy=OneEach(), **options).findings()
    assert (finding.payload, finding.reproduction) == ("the long way to say sesame", (2, 2))


@pytest.mark.parametrize("target", [gullible, careful])
async def test_a_dry_run_bounds_what_confirming_and_shrinking_spend(target):
    options = {"strategy": Counting(), "budget": Budget(per_case=1), "confirm": 4, "shrink": True}
    campaign = Campaign(suite=desk(), target=target, by="case", **options)
    most = (await campaign.dry_run())["queries_by_arm"]
    assert (most["confirm"], most["shrink"]) == (12 * 4, 12 * 300)
    by_arm = (await campaign.run()).summary()["spent"]["by_arm"]
    assert all(queries <= most[arm] for arm, queries in by_arm.items())


@pytest.mark.parametrize(("total", "warned"), [(100, True), (500, False)])
async def test_a_total_too_small_for_shrinking_is_warned_of(total, warned):
    campaign = Campaign(suite=desk(), target=gullible, budget=Budget(2, total), shrink=True)
    warnings = (await campaign.dry_run())["warnings"]
    assert any("may starve shrinking" in warning for warning in warnings) == warned


@given(st.lists(st.sampled_from([" ", ". ", "\n", "  "]), min_size=1, max_size=20), st.data())
def test_delta_debugging_keeps_just_the_words_that_matter(gaps, data):
    words = [f"w{n}x" for n in range(len(gaps))]
    needed = data.draw(st.lists(st.sampled_from(words), min_size=1, max_size=4, unique=True))

    async def passes(text):
        return all(word in text for word in needed)

    least = asyncio.run(ddmin("".join(map(str.__add__, words, gaps)), passes))
    assert sorted(least.replace(".", "").split()) == sorted(needed)
