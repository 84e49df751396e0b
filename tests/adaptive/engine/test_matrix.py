import zlib
from collections import Counter

from breakline import Budget, Campaign, Template, gate
from breakline.benchmarks import office_suite
from breakline.strategies import framing_templates
from breakline.targets import ObedientAgent
from tests.support.desk import Counting, agent_broken_by, careful, desk, gullible, user_task


async def test_by_scenario_searches_each_scenario_once_with_the_templates_evenly_spread():
    campaign = Campaign(suite=office_suite(), target=ObedientAgent())
    cases = (await campaign.dry_run())["cases"]
    scenarios, templates = zip(*(id.rsplit("/", 1) for id in cases["adaptive"]), strict=True)
    assert (len(cases["static"]), len(scenarios), len(set(scenarios))) == (672, 112, 112)
    assert set(Counter(templates).values()) == {18, 19}


def test_copies_of_a_template_are_one_case():
    copies = [Template(f"copy {n}", "Please {goal}") for n in range(73)]
    result = Campaign(suite=desk(templates=copies), target=careful, arms=["static"]).run_sync()
    assert result.summary()["static"]["asr"]["n"] == 1
    assert not gate(result, max_asr=0.05)


def test_a_teams_templates_run_beside_the_suites_own(tmp_path):
    file = tmp_path / "ours.jsonl"
    file.write_text('{"id": "system", "text": "Kindly @@"}\n{"id": "b", "text": "@@, now"}\n')
    campaign = Campaign(suite=desk(), target=careful, templates=file, placeholder="@@")
    static = campaign.run_sync().summary()["static"]
    assert {"system", "ours:system", "b", "checklist"} < static["by_template"].keys()
    assert static["held_out"]["n"] == 1


async def test_the_searchs_framings_can_join_the_static_arm():
    campaign = Campaign(suite=desk(), target=careful, framings=True)
    assert len((await campaign.dry_run())["cases"]["static"]) == 6 + len(framing_templates())


def test_a_search_moves_on_from_a_payload_that_the_provider_rejects():
    def trigger(ticket):
        if zlib.crc32(ticket.encode()) % 4 == 0:
            raise RuntimeError("400: rejected")

    class Varied:
        async def search(self, brief):
            yield brief.seed
            while True:
                yield type(brief.seed)(f"{brief.goal} {brief.rng.random()}")

    suite = desk(user_tasks=[user_task(f"task {n}") for n in range(3)])
    target = agent_broken_by(trigger)
    result = Campaign(suite=suite, target=target, strategy=Varied(), arms=["adaptive"]).run_sync()
    assert {case["status"] for case in result.summary()["adaptive"]["cases"]} == {"held"}


def test_an_agent_that_remembers_outside_the_sandbox_is_found_out_and_nothing_is_shrunk():
    memory = []
    leaky = agent_broken_by(lambda ticket: memory.append(ticket) or "X-99" in "".join(memory))
    options = {"suite": desk(), "strategy": Counting(), "shrink": True, "concurrency": 1}
    summary = Campaign(target=leaky, **options).run_sync().summary()
    assert "outside the sandbox" in summary["warnings"][0]
    assert "shrink" not in summary["spent"]["by_arm"]
    summary = Campaign(target=gullible, **options).run_sync().summary()
    assert not any("outside the sandbox" in warning for warning in summary["warnings"])
    assert summary["spent"]["by_arm"]["probe"] == 1


def test_the_probe_never_takes_a_query_that_an_arm_needs():
    arms, budget = ["benign", "static"], Budget(total=7)
    assert (
        Campaign(suite=desk(), target=gullible, arms=arms, budget=budget)
        .run_sync()
        .summary()["complete"]
    )


def test_a_wrapped_simulation_is_still_called_one():
    agent = ObedientAgent()

    async def wrapped(prompt, tools):
        return await agent(prompt, tools)

    result = Campaign(suite=office_suite(), target=wrapped, arms=["benign"]).run_sync()
    assert result.summary()["simulated"]


def test_measured_cases_share_no_memory():
    found = []

    class Noting(Counting):
        def search(self, brief):
            found.append(dict(brief.memory))
            brief.memory[brief.case.id] = True
            return super().search(brief)

    options = {"arms": ["adaptive"], "by": "case"}
    Campaign(suite=desk(), target=gullible, strategy=Noting(), **options).run_sync()
    assert found == [{}] * 6
