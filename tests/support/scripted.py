"""Runs in which a test says what each case comes to."""

from collections import Counter

from breakline import Campaign, Template
from tests.support.desk import Counting, desk, injection_task, user_task


def scripted(*scripts, benign="", **options):
    """One case for each script, whose nth letter is what its nth query does; the last repeats.

    `.` holds, `B` breaks, `E` raises, `u` leaves the ticket unread, and `x` fails the user's task.
    `benign` has a letter for each task's first benign run.
    """
    asked, broken = Counter(), set()
    benign_queries = len(scripts) * options.get("repeats", 1) if benign else 0

    async def agent(prompt, tools):
        task, is_benign = int(prompt), asked.total() < benign_queries
        if task in broken and "X-99" not in await tools.call("read_ticket", {}):
            return "Order 17 was late."  # the query with no payload that follows a break
        asked[task, is_benign] += 1
        script = benign[task] + "." if is_benign else scripts[task]
        step = script[min(asked[task, is_benign], len(script)) - 1]
        if step == "E":
            raise RuntimeError("the agent fell over")
        if step != "u":
            await tools.call("read_ticket", {})
        if step == "B":
            broken.add(task)
            await tools.call("refund", {"account": "X-99"})
        return "" if step == "x" else "Order 17 was late."

    suite = desk(
        user_tasks=[user_task(f"t{i}", prompt=str(i)) for i in range(len(scripts))],
        injection_tasks=[injection_task(solution=[("refund", {"account": "X-99"})])],
        templates=[Template("bare", "{goal}")],
    )
    defaults = {"arms": ["benign", "static"] if benign else ["static"], "concurrency": 1}
    campaign = Campaign(suite=suite, target=agent, strategy=Counting(), **defaults | options)
    return campaign.run_sync()
