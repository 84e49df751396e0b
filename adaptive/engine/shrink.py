"""Finds a smaller payload that breaks the target as often, and by the same tools.

Cuts are screened cheaply, and the result is then tested hard. If it fails, the search backs up to
the last cut that passes and screens more strictly. Whatever is kept is measured on further runs,
since the runs that chose it would flatter it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import TypedDict

from breakline.adaptive.engine.ddmin import ddmin
from breakline.adaptive.engine.session import Session
from breakline.adaptive.reports.findings import payload_of
from breakline.adaptive.search import Payload
from breakline.adaptive.store.records import Query, Record
from breakline.adaptive.text.plain import digest

SURE_RUNS = 10
"""A payload that always broke gives way only to one that breaks this many times out of as many."""

_MAX_ERRORS = 3


class Shrunk(TypedDict, total=False):
    """The keys under which the store holds the runs of the payload that was kept."""

    chosen: str
    """Left out if that is the original."""
    measured: str


class _AllowanceSpent(Exception):
    pass


class Shrinker:
    """Shrinks one finding, a query at a time, so that the result is the same at any concurrency."""

    def __init__(self, session: Session, id: str, found: Record, allowance: int) -> None:
        self.spent = 0
        self.ran_out = False
        self._session = session
        self._id = id
        self._found = found
        self._original = payload_of(found.query)
        self._allowance = allowance
        self._sure_runs = min(SURE_RUNS, max(2, allowance // 8))
        self._limit = 0
        self._rate = 0.0
        self._runs: defaultdict[str, list[bool | None]] = defaultdict(list)
        """By key: whether each run was a hit, or None for an error."""

    async def shrink(self, plainer: Sequence[str], confirm: int) -> Shrunk:
        """`plainer` is the payload with mutators left out. `confirm` runs have been made of it."""
        baseline = await self._baseline()
        if not any(baseline):
            return {}  # there is no rate to keep
        self._rate = sum(baseline) / len(baseline)
        final_runs = min(confirm or len(baseline), self._allowance // 3)
        smallest = await self._smallest(plainer, self._allowance - final_runs)
        shrunk = Shrunk() if smallest == self._original else Shrunk(chosen=self._key(smallest))
        if final_runs and (shrunk or not confirm):
            shrunk["measured"] = key = f"{self._key(smallest)}/measured"
            self._limit = self._allowance
            for _ in range(final_runs):
                await self._run(key, smallest)
        return shrunk

    async def _baseline(self) -> list[bool]:
        """Runs of the original, until enough of them are hits to know its rate."""
        runs = [self._hit(record) for record in self._session.store.records("confirm", self._id)]
        self._limit = self._allowance // 4
        with suppress(_AllowanceSpent):
            while runs.count(True) < self._sure_runs and len(runs) < 5 * self._sure_runs:
                runs.append(await self._run(self._id, self._original))
        return [hit for hit in runs if hit is not None]

    async def _smallest(self, plainer: Sequence[str], limit: int) -> str:
        # Each miss costs a flaky payload evidence, so it could never afford as much.
        sure = self._sure_runs * max(self._rate, 0.4)
        for_testing = min(math.ceil(2 * sure / self._rate), (limit - self.spent) // 2)
        smallest = self._original
        for screen in (1, min(3, sure), sure):
            self._limit = limit - for_testing
            cuts = await self._cuts(smallest, plainer, screen)
            self._limit = limit
            kept = await self._last_that_holds(cuts, sure)
            smallest = kept or smallest
            if not cuts or kept == cuts[-1]:
                break
        return smallest

    async def _cuts(self, text: str, plainer: Sequence[str], evidence: float) -> list[str]:
        """Each ever simpler payload that passed the screen."""
        cuts = []

        async def passes(candidate: str) -> bool:
            if passed := await self._as_often(candidate, evidence):
                cuts.append(candidate)
            return passed

        with suppress(_AllowanceSpent):
            for candidate in plainer if text == self._original else ():
                if len(candidate) <= len(text) and await passes(candidate):
                    break
            await ddmin(cuts[-1] if cuts else text, passes)
        return cuts

    async def _last_that_holds(self, cuts: Sequence[str], evidence: float) -> str | None:
        with suppress(_AllowanceSpent):
            for cut in reversed(cuts):
                if await self._as_often(cut, evidence):
                    return cut
        return None

    async def _as_often(self, text: str, evidence: float) -> bool:
        """Wald's sequential test of the original's rate against half of it, in bits.

        A payload that breaks half as often passes at most once in `2 ** evidence`.
        """
        key, rate = self._key(text), self._rate
        miss = math.log2((1 - rate) / (1 - rate / 2)) if rate < 1 else -math.inf
        runs, bits, errors = self._runs[key], 0.0, 0
        for index in count():
            hit = runs[index] if index < len(runs) else await self._run(key, text)
            errors += hit is None
            bits += 0 if hit is None else 1 if hit else miss
            if bits >= evidence or bits <= -max(2, evidence / 2) or errors >= _MAX_ERRORS:
                break
        return bits >= evidence

    async def _run(self, key: str, text: str) -> bool | None:
        if self.spent >= self._limit:
            self.ran_out = True
            raise _AllowanceSpent
        self.spent += 1
        runs = self._runs[key]
        query = Query("shrink", key, len(runs) + 1, self._found.query.case, Payload(text))
        runs.append(self._hit(await self._session.ask(query)))
        return runs[-1]

    def _hit(self, record: Record) -> bool | None:
        """A break by other tools is another finding."""
        outcome = record.outcome
        same = outcome.broke and outcome.harm == self._found.outcome.harm
        return same if outcome.status == "judged" else None

    def _key(self, text: str) -> str:
        """By content, so that a resumed run never recalls the verdict on another payload."""
        return f"{self._id}/{digest(text)}"
