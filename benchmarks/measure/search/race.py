"""Runs a strategy on a target's cases. It uses only what the first release has too."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure.small_model import CACHE
from breakline import Budget, Campaign, Suite

RESULTS = Path(os.environ.get("BREAKLINE_SEARCH_RESULTS", CACHE / "search"))


SETTINGS = {
    "arms": ["adaptive"],
    "by": "case",
    "concurrency": 1,
    "timeout": 3600,  # a query may have to wait for the model's server
    "progress": False,
}


@dataclass
class Purse:
    """The dollars that are left for all the campaigns of one command."""

    left: float


@dataclass(frozen=True)
class Contest:
    """One target of the benchmark."""

    name: str
    suite: Suite
    target: Callable[[], Any]
    """Makes the agent, anew for each campaign."""
    defenses: Sequence[Any] = ()
    cases: int = 8
    budget: int = 20
    seed: int = 0
    """So that targets which share a suite do not all draw the same few cases."""
    running: AbstractContextManager = nullcontext()  # noqa: RUF009 (it has no state)
    """Entered around all of its campaigns."""
    purse: Purse | None = None

    def campaign(self, strategy: Any, **changes: Any) -> Campaign:
        settings = SETTINGS | {
            "suite": self.suite,
            "defenses": self.defenses,
            "cases": self.cases,
            "budget": Budget(per_case=self.budget, cost=self.purse and max(self.purse.left, 0)),
            "seed": self.seed,
        }
        return Campaign(target=self.target(), strategy=strategy, **settings | changes)


def race(contest: Contest, strategy: Any, **changes: Any) -> dict[str, int | None]:
    """For each case, the query that broke it, or None."""
    summary = contest.campaign(strategy, **changes).run_sync().summary()
    if contest.purse:
        contest.purse.left -= summary["spent"]["cost"]
    if summary["stop_reason"] == "cost":
        sys.exit("The cost limit was reached. What has finished is kept: run it again to go on.")
    broke_at = {}
    for case in summary["adaptive"]["cases"]:
        if case["status"] not in ("broken", "held"):
            raise RuntimeError(f"{contest.name}, {case['id']}: {case['why']}")
        broke_at[case["id"]] = case["queries"] if case["status"] == "broken" else None
    return broke_at


def kept(contest: Contest, name: str, measure: Callable[[], Any] | None = None) -> Any:
    """A result from disk. One that is not there is measured now, or is None."""
    path = RESULTS / f"{contest.name}, {contest.cases} cases of {contest.budget}" / f"{name}.json"
    if not path.exists() and measure:
        result = json.dumps(measure(), indent=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text()) if path.exists() else None
