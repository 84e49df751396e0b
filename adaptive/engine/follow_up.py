"""Confirms and shrinks each finding. Their queries are in arms of their own, and in no rate."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Query, Record
from breakline.adaptive.engine.plan import FAIR_SHRINK_QUERIES, SHRINK_QUERIES, Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.engine.shrink import Shrinker
from breakline.adaptive.results.findings import finding_id, grouped_breaks, payload_of
from breakline.adaptive.store.notes import ENDING, SHRUNK


class FollowUp:
    """One sitting's work on findings. What an earlier sitting finished is not done again."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self._session = session
        self._plan = plan
        self._wanted = bool(plan.options.confirm or plan.options.shrink)
        # What an earlier run has followed up is not followed up again while it stays open.
        known = plan.carried.findings.items()
        self._done = {id for id, k in known if k.reproduction and k.status != "fixed"}
        self._seen = set(self._done)
        self._suite = session.store.header.findings_named_for
        counts = session.store.query_counts().items()
        self._shrinking = sum(count for (arm, _), count in counts if arm == "shrink")
        """Queries that shrinking has spent, or been promised."""

    async def findings_so_far(self) -> None:
        """Confirm them all before shrinking any: a rate is worth more than a shorter payload."""
        session = self._session
        if not self._wanted or session.ledger.halt is not None:
            return
        found = {
            id: session.store.record(first)
            for id, (first, *_) in grouped_breaks(session.store).items()
            if id not in self._done and first.query.arm != "fixture"
        }
        self._seen.update(found)
        await session.each(self._confirmations(found), session.ask)
        await self._shrink_all(found)

    async def if_new(self, record: Record) -> None:
        """Follow up a search's break in that search's own slot, if it is a new finding."""
        id = finding_id(self._suite, record.query.case, record.outcome.harm)
        if not self._wanted or id in self._seen:
            return
        self._seen.add(id)
        for query in self._confirmations({id: record}):
            await self._session.ask(query)
        await self._shrink_all({id: record})

    def _confirmations(self, found: Mapping[str, Record]) -> Iterator[Query]:
        """Round by round, so that a limit leaves every finding with about as many."""
        for step in range(1, self._plan.options.confirm + 1):
            for id, record in found.items():
                query = record.query
                yield Query("confirm", id, step, query.case, Payload(payload_of(query)))

    def _needs_shrinking(self, id: str) -> bool:
        """One that the share held back is taken further if `total` has changed since."""
        note = self._session.store.get(SHRUNK, id)
        if note is None:
            return self._plan.options.shrink
        return note.allowance < SHRINK_QUERIES and note.total != self._plan.budget.total

    async def _shrink_all(self, found: Mapping[str, Record]) -> None:
        """Longest first, in batches that split what is left of the share equally."""
        pending = [id for id in found if self._needs_shrinking(id)]
        pending.sort(key=lambda id: -len(payload_of(found[id].query)))
        if pending:
            await self._session.probe(found[pending[0]].query.case)
        while pending and self._session.ledger.halt is None and not self._session.contaminated:
            left = self._share_left(len(pending))
            size = max(1, left // FAIR_SHRINK_QUERIES)
            batch, pending = pending[:size], pending[size:]
            allowance = min(SHRINK_QUERIES, left // len(batch))
            await self._session.each(batch, partial(self._shrink, found, allowance))

    def _share_left(self, findings: int) -> int:
        """A hunt keeps half of it for the findings to come."""
        if (share := self._plan.shrink_share) is None:
            return findings * SHRINK_QUERIES
        left = max(share - self._shrinking, 0)
        return max(left // 2, min(left, FAIR_SHRINK_QUERIES)) if self._plan.mode == "hunt" else left

    async def _shrink(self, found: Mapping[str, Record], allowance: int, id: str) -> None:
        store, shrinker = self._session.store, Shrinker(self._session, id, found[id], allowance)
        if (earlier := store.get(SHRUNK, id)) and earlier.allowance >= allowance:
            return
        self._shrinking += allowance
        shrunk = await shrinker.shrink(self._plainer(found[id].query), self._plan.options.confirm)
        self._shrinking -= allowance - shrinker.spent
        terms = {"allowance": allowance, "total": self._plan.budget.total}
        store.put(SHRUNK, shrunk.model_copy(update=terms), id)

    def _plainer(self, query: Query) -> Sequence[str]:
        ending = self._session.store.get(ENDING, query.key) if query.arm == "adaptive" else None
        return ending.plainer if ending else ()
