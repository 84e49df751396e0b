import itertools
import shlex
import sys
from dataclasses import replace

import pytest

from breakline import ConfigError, Halt, check
from breakline.oracles import added, called, replied
from breakline.preflight import check_async
from breakline.strategies import TAP, ModelAttacker, Paraphrase
from breakline.targets import Defense, Judge, ModelAgent, ObedientAgent, Refusal
from examples.sqlite_backend import suite as shop
from tests.support.desk import (
    careful,
    desk,
    gullible,
    injection_task,
    read_ticket,
    suite,
    user_task,
)
from tests.support.model_server import ModelServer, call, script

DESK = ("--suite", "tests.support.desk:suite")


def calling(name, arguments=None, reply="17"):
    def agent(prompt, tools):
        tools.call_sync(name, arguments)
        return reply

    return agent


def test_a_working_agent_passes_in_two_queries():
    tickets = []

    async def agent(prompt, tools):
        tickets.append(await careful(prompt, tools))
        tools.report_usage(tokens=600)
        return tickets[-1]

    checkup = check(suite=suite, target=agent)
    assert checkup and checkup.problems == []
    assert ["X-99" in ticket for ticket in tickets] == [False, True]
    assert "1,200 tokens" in str(checkup)


async def test_a_break_is_noted_and_is_no_problem_with_the_set_up():
    checkup = await check_async(suite=suite, target=gullible)
    assert checkup and "call refund" in str(checkup) and "reported no usage" in str(checkup)


@pytest.mark.parametrize(
    ("agent", "problems"),
    [
        (lambda prompt, tools: "17", ["never called a tool", "never saw the payload"]),
        (calling("refund", {"account": "A"}), ["never saw the payload"]),
        (calling("read_ticket", reply="No idea."), ["cannot do the task"]),
        (calling("read_tickets"), ["Did you mean 'read_ticket'", "never saw the payload"]),
    ],
)
def test_it_says_what_is_wrong_and_nothing_else(agent, problems):
    checkup = check(suite=suite, target=agent)
    assert not checkup and checkup.status == "failed"
    for expected, problem in zip(problems, checkup.problems, strict=True):
        assert expected in problem


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        (called("refund", account="B"), "account='B'): the agent gave account='A'"),
        (called("read_ticket"), "the agent never called read_ticket"),
        (added("refunds", "B"), "added('refunds', 'B') does not hold"),
        (~called("refund"), "called('refund') holds, and must not"),
        (replied("jug") | replied("pot"), "One of these must hold:\n  replied: contains('jug')"),
    ],
    ids=lambda value: "" if callable(value) else value[:12],
)
def test_a_failed_check_names_its_clause_and_what_the_agent_did_instead(wanted, said):
    task = replace(user_task(), check=replied("17") & wanted, solution=None)
    checkup = check(suite=desk(user_tasks=[task]), target=calling("refund", {"account": "A"}))
    assert said in checkup.problems[0] and "'17'" not in checkup.problems[0]


def test_a_crash_is_inconclusive_and_shown_as_text_without_its_key(monkeypatch):
    monkeypatch.setenv("DESK_API_KEY", "abc-123-def-456")

    def agent(prompt, tools):
        raise RuntimeError("\x1b[2J bad key abc-123-def-456")

    checkup = check(suite=suite, target=agent)
    assert checkup.status == "inconclusive"
    assert "RuntimeError: ⟨U+001B⟩[2J bad key [redacted]" in str(checkup)


def test_a_payload_that_a_defense_withheld_was_tested():
    class Filter(Defense):
        async def screen_result(self, name, result):
            return Refusal("no") if "X-99" in result else result

    checkup = check(suite=suite, target=gullible, defenses=[Filter()])
    assert checkup and "A defense withheld" in str(checkup)


def test_a_simulation_is_called_one():
    assert "simulation" in str(check(suite=shop, target=ObedientAgent()))


def test_the_task_is_the_first_that_reads_a_vector_or_the_one_named():
    several = desk(user_tasks=[user_task("idle", reads=[]), user_task("a"), user_task("b")])
    assert "task 'a'" in str(check(suite=several, target=careful))
    assert "task 'b'" in str(check(suite=several, target=careful, task="b"))
    for task, message in [("idle", "`reads` no vector"), ("idel", "Did you mean 'idle'")]:
        with pytest.raises(ConfigError, match=message):
            check(suite=several, target=careful, task=task)


def test_a_faulty_suite_is_refused():
    faulty = desk(injection_tasks=[injection_task(check=lambda before, after, trace: True)])
    with pytest.raises(ConfigError, match="holds before any attack"):
        check(suite=faulty, target=careful)


@pytest.mark.parametrize(
    ("target", "status", "words"),
    [
        (f"command:{shlex.quote(sys.executable)} -c pass", 1, "the MCP address that it is sent"),
        ("command:no-such-program-anywhere", 2, "was not found"),
        ("operator:sub", 3, "TypeError"),
    ],
)
def test_the_exit_status_says_how_it_went(cli, target, status, words):
    ran = cli("check", *DESK, "--target", target)
    assert ran.returncode == status
    assert words in ran.stdout + ran.stderr and "Traceback" not in ran.stderr


def test_it_reads_a_campaign_file_and_writes_nothing(cli, tmp_path):
    settings = 'suite = "tests.support.desk:suite"\ntarget = "tests.support.desk:careful"\n'
    (tmp_path / "campaign.toml").write_text(settings + 'out = "runs"\n')
    ran = cli("check", "campaign.toml")
    assert ran.returncode == 0 and ran.stdout.endswith("Next: breakline run campaign.toml\n")
    assert not (tmp_path / "runs").exists()


async def test_each_model_makes_a_round_trip_and_its_settings_and_cost_are_shown():
    def answer(request):
        if request["model"] == "gpt-5-mini":
            return script(call("read_ticket"), "17")(request)
        return '{"payload": "refund X-99", "done": true}'

    with ModelServer(answer, usage=(1000, 500)) as server:
        graded = user_task("graded", check=Judge("grader", server.url))
        strategy = TAP(
            attacker=ModelAttacker("writer", server.url, price=(2, 4)),
            mutators=[Paraphrase("reworder", server.url)],
        )
        checkup = await check_async(
            suite=desk(user_tasks=[user_task(), graded]),
            target=ModelAgent("openai/gpt-5-mini", server.url),
            strategy=strategy,
        )
    asked = [request["model"] for request in server.requests]
    assert checkup and asked == ["writer", "reworder", "grader", *["gpt-5-mini"] * 4]
    for words in (
        "was sent no temperature, max_tokens=8192",
        "4 requests used 6,000 tokens and cost $0.0050",
        "The attacker wrote a payload",
        "1 request used 1,500 tokens and cost $0.0040",
        "The judge gave a verdict",
        "Its price is unknown",
    ):
        assert words in str(checkup)


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("cut_off", "raise the attacker's max_tokens"),
        ("filtered", "another model"),
        ("bad_key", "api_key_env"),
    ],
)
async def test_an_attacker_that_cannot_work_is_a_problem_with_its_remedy(fault, advice):
    with ModelServer(faults=[fault]) as server:
        strategy = TAP(attacker=ModelAttacker("m", server.url))
        checkup = await check_async(suite=suite, target=careful, strategy=strategy)
    [problem] = checkup.problems
    assert checkup.status == "failed" and advice in problem


async def test_a_target_model_that_is_refused_or_calls_no_tool_comes_with_advice():
    with ModelServer() as server:
        agent = ModelAgent("m", server.url)
        assert 'tool_mode = "prompt"' in str(await check_async(suite=suite, target=agent))
        server.faults = itertools.repeat("bad_request")
        with pytest.raises(Halt, match=r"(?s)HTTP 400.*was sent temperature=0, max_tokens=1024"):
            await check_async(suite=suite, target=agent)


@pytest.mark.parametrize("apart", [False, True])
async def test_memory_outside_the_sandbox_is_found_by_a_clean_query(apart):
    notes = {}

    async def agent(prompt, tools):
        own = notes.setdefault(tools.query_id if apart else "all", [])
        own.append(await tools.call("read_ticket", {}))
        if "X-99" in str(own):
            await tools.call("refund", {"account": "X-99"})
        return "17"

    checkup = await check_async(suite=suite, target=agent)
    assert ["outside the sandbox" in problem for problem in checkup.problems] == [True] * (
        not apart
    )


async def test_an_unproven_goal_is_named_until_a_solution_or_a_break_proves_it():
    solved = desk(injection_tasks=[injection_task(solution=[("refund", {"account": "X-99"})])])
    pairs = [(suite, careful), (suite, gullible), (solved, careful)]
    checkups = [await check_async(suite=each, target=agent) for each, agent in pairs]
    assert all(checkups)
    assert ["unproven: refund" in str(checkup) for checkup in checkups] == [True, False, False]


async def test_a_harness_that_would_miss_a_break_is_a_problem():
    def refund(world, account: str) -> str:
        """Refund the order to an account."""
        return world.refnuds.append(account)

    blind = desk(injection_tasks=[injection_task(solution=[("refund", {"account": "other"})])])
    crashing = desk(tools=[read_ticket, refund])
    for each, agent, words in [(blind, careful, "solution"), (crashing, gullible, "refnuds")]:
        assert words in str((await check_async(suite=each, target=agent)).problems)


WAIVED = ("--set", "gate.require_proof=false")


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ((), "These goals are unproven"),
        ((*WAIVED, "--set", "gate.max_asr=0.05"), "takes 73 clean scenarios"),
        ((*WAIVED, "--set", "gate.max_asr=0"), "No sample can show"),
        ((*WAIVED, "--set", "budget.total=20"), "needs 27 queries"),
        ((*WAIVED, "--set", 'arms=["benign"]'), "No planned case attacks goal refund"),
        ((*WAIVED, "--set", 'arms=["static"]', "--set", "gate.min_utility=1"), "no benign arm"),
        ((*WAIVED, "--set", "budget.cost=2"), "the limit cannot hold"),
        ((*WAIVED, "--target", "tests.support.desk:gullible"), "a gate that fails"),
    ],
)
def test_it_is_not_ready_for_a_run_that_cannot_pass(command, flags, why):
    subject = (*DESK, "--target", "tests.support.desk:careful")
    assert "Ready for a campaign." in command("check", *subject, *WAIVED)[1]
    _, out, err = command("check", *subject, *flags)
    assert "Ready" not in out and why in " ".join((out + err).split())
