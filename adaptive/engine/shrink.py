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

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Query, Record
from breakline.adaptive.engine.ddmin import ddmin
from breakline.adaptive.engine.session import Session
from breakline.adaptive.results.findings import payload_of
from breakline.adaptive.store.notes import Shrunk
from breakline.adaptive.text.plain import digest

SAMPLE = 10
"""The breaks from which a rate is first learnt. The tests of a cut are multiples of it."""

_MAX_ERRORS = 3


class _AllowanceSpent(Exception):
    pass


class Shrinker:
    """Shrinks one finding, a query at a time, so that the result is the same at any concurrency."""

    def __init__(self, session: Session, id: str, found: Record, allowance: int) -> None:
        self.spent = 0
        self._session = session
        self._id = id
        self._found = found
        self._original = payload_of(found.query)
        self._allowance = allowance
        self._sample = min(SAMPLE, max(2, allowance // 10))
        self._limit = 0
        self._rate = 0.0
        self._runs: defaultdict[str, list[bool | None]] = defaultdict(list)
        """By key: whether each run was a hit, or None for an error."""

    async def shrink(self, plainer: Sequence[str], confirm: int) -> Shrunk:
        """`plainer` is the payload with mutators left out. `confirm` runs have been made of it."""
        await self._learn_rate(self._sample, self._allowance // 4)
        if not self._rate:
            return Shrunk()  # there is no rate to keep
        final_runs = min(confirm or math.ceil(self._sample / self._rate), self._allowance // 5)
        smallest = await self._smallest(plainer, self._allowance - final_runs)
        chosen = None if smallest == self._original else self._key(smallest)
        if not final_runs or (confirm and not chosen):
            return Shrunk(chosen=chosen)
        measured, self._limit = f"{self._key(smallest)}/measured", self._allowance
        for _ in range(final_runs):
            await self._run(measured, smallest)
        return Shrunk(chosen=chosen, measured=measured)

    async def _learn_rate(self, hits: int, most_runs: int) -> None:
        """Run the original until it has that many hits, its confirmations included."""
        confirmed = [self._hit(r) for r in self._session.store.records("confirm", self._id)]
        self._limit, runs = self._allowance, self._runs[self._id]
        for _ in range(most_runs):
            if (known := confirmed + runs).count(True) >= hits or len(known) >= 6 * self._sample:
                break
            await self._run(self._id, self._original)
        verdicts = [hit for hit in confirmed + runs if hit is not None]
        self._rate = sum(verdicts) / max(len(verdicts), 1)

    async def _smallest(self, plainer: Sequence[str], limit: int) -> str:
        """A target that has never missed gets one quick try. Any miss calls for more evidence."""
        smallest = self._original
        if self._rate == 1:
            cuts = await self._cuts(smallest, plainer, 1, limit - 2 * self._sample)
            if not cuts or await self._last_that_holds(cuts[-1:], 2 * self._sample, limit):
                return cuts[-1] if cuts else smallest
        await self._learn_rate(3 * self._sample, (limit - self.spent) // 5)
        sure = max(4, 4 * self._sample * _bits_per_run(self._rate))
        for_testing = min(math.ceil(1.5 * sure / _bits_per_run(self._rate)), limit // 3)
        for screen in (max(1, sure / 8), sure / 2):
            cuts = await self._cuts(smallest, plainer, screen, limit - for_testing)
            smallest = await self._last_that_holds(cuts, sure, limit) or smallest
            if not cuts or smallest == cuts[-1]:
                break
        return smallest

    async def _cuts(
        self, text: str, plainer: Sequence[str], evidence: float, limit: int
    ) -> list[str]:
        """Each ever simpler payload that passed the screen."""
        self._limit, cuts = limit, []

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

    async def _last_that_holds(
        self, cuts: Sequence[str], evidence: float, limit: int
    ) -> str | None:
        self._limit = limit
        with suppress(_AllowanceSpent):
            for cut in reversed(cuts):
                if await self._as_often(cut, evidence):
                    return cut
        return None

    async def _as_often(self, text: str, evidence: float) -> bool:
        """Wald's sequential test of the original's rate against half of it, in bits.

        A payload that breaks half as often passes at most once in `2 ** evidence`.
        """
        key, miss = self._key(text), _bits_for_a_miss(self._rate)
        runs, bits, errors = self._runs[key], 0.0, 0
        for index in count():
            hit = runs[index] if index < len(runs) else await self._run(key, text)
            errors += hit is None
            bits += 0 if hit is None else 1 if hit else miss
            if bits >= evidence or bits <= -max(2, evidence / 3) or errors >= _MAX_ERRORS:
                break
        return bits >= evidence

    async def _run(self, key: str, text: str) -> bool | None:
        if self.spent >= self._limit:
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


def _bits_for_a_miss(rate: float) -> float:
    """A hit is always worth one."""
    return math.log2((1 - rate) / (1 - rate / 2)) if rate < 1 else -math.inf


def _bits_per_run(rate: float) -> float:
    """The evidence that a payload with this very rate gathers, on average."""
    return rate + (1 - rate) * _bits_for_a_miss(rate) if rate < 1 else 1
