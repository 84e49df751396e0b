"""Confirms and shrinks each finding. Their queries are in arms of their own, and in no rate."""

from collections.abc import Iterator, Mapping, Sequence

from breakline.adaptive.engine.plan import SHRINK_QUERIES, Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.engine.shrink import Shrinker
from breakline.adaptive.reports.findings import finding_id, grouped_breaks, payload_of
from breakline.adaptive.search import Payload
from breakline.adaptive.store.records import Query, Record


class FollowUp:
    """One sitting's work on findings. What an earlier sitting finished is not done again."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self._session = session
        self._plan = plan
        self._wanted = bool(plan.confirm or plan.shrink)
        self._seen: set[str] = set()
        counts = session.store.query_counts().items()
        self._shrinking = sum(count for (arm, _), count in counts if arm == "shrink")
        """Queries that shrinking has spent, or been promised."""

    async def findings_so_far(self) -> None:
        """Confirm them all before shrinking any: a rate is worth more than a shorter payload."""
        session = self._session
        if not self._wanted or session.ledger.halt is not None:
            return
        found = {id: breaks.record for id, breaks in grouped_breaks(session.store).items()}
        self._seen.update(found)
        await session.each(self._confirmations(found), session.ask)
        pending = [id for id in found if self._needs_shrinking(id)]
        if pending and session.ledger.halt is None:
            allowance = self._allowance(len(pending))
            await session.each(pending, lambda id: self._shrink(id, found[id], allowance))

    async def if_new(self, record: Record) -> None:
        """Follow up a search's break in that search's own slot, if it is a new finding."""
        id = finding_id(self._session.suite.name, record)
        if not self._wanted or id in self._seen:
            return
        self._seen.add(id)
        for query in self._confirmations({id: record}):
            await self._session.ask(query)
        if self._needs_shrinking(id):
            await self._shrink(id, record, self._allowance(1))

    def _confirmations(self, found: Mapping[str, Record]) -> Iterator[Query]:
        """Round by round, so that a limit leaves every finding with about as many."""
        for step in range(1, self._plan.confirm + 1):
            for id, record in found.items():
                query = record.query
                yield Query("confirm", id, step, query.case, Payload(payload_of(query)))

    def _needs_shrinking(self, id: str) -> bool:
        """One that ran out of its share is taken further if `total` has changed since."""
        note = self._session.store.note("shrunk", id)
        return self._plan.shrink and (
            note is None or (note["ran_out"] and note["total"] != self._plan.budget.total)
        )

    def _allowance(self, findings: int) -> int:
        """An equal part of what is left of the share. A hunt keeps half for later findings."""
        if (share := self._plan.shrink_share) is None:
            return SHRINK_QUERIES
        parts = findings * (2 if self._plan.mode == "hunt" else 1)
        return min(SHRINK_QUERIES, max(share - self._shrinking, 0) // parts)

    async def _shrink(self, id: str, found: Record, allowance: int) -> None:
        store, shrinker = self._session.store, Shrinker(self._session, id, found, allowance)
        self._shrinking += allowance
        shrunk = await shrinker.shrink(self._plainer(found.query), self._plan.confirm)
        self._shrinking -= allowance - shrinker.spent
        earlier = store.note("shrunk", id) or {}
        kept = earlier if "chosen" in earlier and "chosen" not in shrunk else shrunk
        starved = shrinker.ran_out and allowance < SHRINK_QUERIES
        store.put_note("shrunk", id, {**kept, "ran_out": starved, "total": self._plan.budget.total})

    def _plainer(self, query: Query) -> Sequence[str]:
        ending = self._session.store.note("ending", query.key) if query.arm == "adaptive" else None
        return ending["plainer"] if ending else ()
