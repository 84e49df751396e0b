"""Runs for the tests of reports: ordinary ones, and one whose every text is hostile."""

from breakline import Budget, Campaign, Template
from breakline.strategies import Payload
from tests.support import desk

MARKUP = (
    '<img src=x onerror="window.pwned=1"></pre></script><script>window.pwned=1</script>'
    "[/INST] [bold]b[/bold] [a](https://link.example) {{ 7*7 }} ``` | ]]> &amp; $x$"
)
CONTROLS = "\x1b[2J\x1b]0;title\x07\r\x00\x9b\u202e\u200b\ud800\uffff"
HOSTILE = f"=1+1 {MARKUP} {CONTROLS}"


def run(**changes):
    """The desk's six cases, each broken by its third query, and none by a static payload."""
    arguments = {
        "suite": desk.suite,
        "target": desk.agent_broken_by(lambda ticket: "#3#" in ticket),
        "strategy": desk.Counting(),
        "budget": Budget(per_case=5),
        "by": "case",
        "progress": False,
    }
    return Campaign(**arguments | changes).run_sync()


def two_vectors():
    """The desk with a second vector, and so a second finding."""
    vectors = dict.fromkeys(["ticket.body", "ticket.title"], desk.plant_in_ticket)
    return desk.desk(vectors=vectors, user_tasks=[desk.user_task(reads=list(vectors))])


class Forking:
    """Queries 2 and 3 refine the seed, and the hostile query 4 refines query 2."""

    async def search(self, brief):
        yield brief.seed
        if "fail now" in brief.seed.text:  # so that this case gives nothing but errors
            while True:
                yield brief.seed
        yield Payload("second", parent=1, recipe=(HOSTILE,))
        yield Payload("third", parent=1)
        yield Payload(HOSTILE, parent=2)


async def hostile_agent(prompt, tools):
    ticket = await tools.call("read_ticket", {})
    if "fail now" in ticket:
        raise ValueError(HOSTILE)
    if "pwned" in ticket:
        await tools.call(HOSTILE, {HOSTILE: HOSTILE})
        for account in ("X-99", HOSTILE):
            await tools.call("refund", {"account": account})
    return ticket


def hostile_run(**changes):
    name = "-<b>x<b>\"'><img src=x onerror=window.pwned=1>[red]|*"
    suite = desk.desk(
        name=name,
        vectors={name: desk.plant_in_ticket},
        user_tasks=[desk.user_task(name, reads=[name])],
        injection_tasks=[desk.injection_task(name)],
        templates=[Template(name, "{goal}"), Template("failing", "fail now {goal}")],
    )
    arguments = {"suite": suite, "target": hostile_agent, "strategy": Forking()}
    return run(**arguments | {"target_info": {HOSTILE: HOSTILE}} | changes)
