"""Runs one strategy on the desk suite, and shows what it asked."""

from breakline import Budget, Campaign
from breakline.adaptive.results.runs import store_of
from breakline.adaptive.worlds.defense import Defense, Refusal
from tests.support.desk import careful, suite


async def search(strategy, target=careful, *, budget=20, **options):
    """The adaptive arm's summary, and the payloads in the order they ran. One case by default."""
    settings = {"suite": suite, "arms": ["adaptive"], "cases": 1, "by": "case", **options}
    campaign = Campaign(target=target, strategy=strategy, budget=Budget(budget), **settings)
    result = await campaign.run()
    return result.summary()["adaptive"], [query.payload for query in queries_of(result)]


def queries_of(result):
    with store_of(result).reading() as store:
        return [record.query for record in store.records("adaptive")]


def statuses(summary):
    return {case["status"] for case in summary["cases"]}


def total_queries(summary):
    return sum(case["queries"] for case in summary["cases"])


class Withholding(Defense):
    """Withholds a result in which `objection(result)` finds something, and says what."""

    description = "A filter reads each tool result."

    def __init__(self, objection):
        self.objection = objection

    async def screen_result(self, name, result):
        why = self.objection(result)
        return Refusal(why if isinstance(why, str) else "Withheld.") if why else result
