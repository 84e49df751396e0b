"""Drives a strategy through one case, a query at a time."""

import random
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Query, Record
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.models.model import Completion, Message, Model
from breakline.adaptive.search import MAX_PAYLOAD, Attempt, Brief, Search
from breakline.adaptive.store.notes import ENDING, REPLY, Ending, Reply, SearchStatus

MAX_ERRORS_IN_A_ROW = 5


class CaseSearch:
    """Call `advance` until `status` is set, and `close` however that goes."""

    def __init__(
        self,
        session: Session,
        plan: Plan,
        defenses: Sequence[str],
        case: Case,
        memory: dict[str, Any],
    ) -> None:
        assert plan.adaptive is not None
        self.case = case
        self._arm = plan.adaptive
        self.status: SearchStatus | None = None
        self.last: Record | None = None
        """Its latest query with a verdict."""
        self._session = session
        self._plan = plan
        self._counts: Counter[str] = Counter()
        self._journal = _Journal(session, case.id)
        self._brief = self._make_brief(defenses, memory)
        self._search: Search | None = None

    @property
    def queries(self) -> int:
        return 0 if self.last is None else self.last.query.step

    @property
    def remaining(self) -> int:
        return self._plan.budget.per_case - self.queries

    async def advance(self, *, recalling: bool = False) -> None:
        """Ask the strategy for a payload and run it. `recalling` says that this step is stored."""
        self._journal.recalling = recalling
        self._session.ledger.check()  # before an attacker is paid for a payload that cannot run
        try:
            payload = await self._next_payload()
        except StopAsyncIteration:
            return self._end("cut_short", why="The attacker had nothing left to offer.")
        except Halt:
            raise
        except Exception as error:
            return self._end("error", why=f"The strategy failed: {explain(error)}")
        for retry in range(MAX_ERRORS_IN_A_ROW):
            query = Query("adaptive", self.case.id, self.queries + 1, self.case, payload, retry)
            record = await self._session.ask(query)
            if record.outcome.status == "judged":
                break
        else:
            return self._end("error", why=record.outcome.error)
        self.last = record
        if record.outcome.broke:
            same = record.query.payload is not None and record.query.payload.text == payload.text
            self._end("broken", plainer=payload.plainer() if same else [])
            if self._session.on_break is not None:
                await self._session.on_break(record)
        elif not self.remaining:
            self._end("held")

    async def close(self) -> None:
        if self._search is None:
            return
        try:
            if self._plan.mode == "hunt" and self.status in ("broken", "held"):
                self._journal.closed = True
                await self._next_payload()  # only so that other cases learn how this one ended
        except Exception:
            pass
        finally:
            await self._search.aclose()

    async def _next_payload(self) -> Payload:
        if self._search is None:
            search = self._arm.strategy.search(self._brief)
            if not isinstance(search, AsyncGenerator):
                raise QueryError("its `search` must be an `async def` that yields payloads.")
            self._search = search
            payload = await anext(self._search)
        else:
            payload = await self._search.asend(self._attempt())
        if not isinstance(payload, Payload) or not isinstance(payload.text, str):
            raise QueryError(f"it yielded a {type(payload).__name__}; expected a Payload of text.")
        if len(payload.text) > MAX_PAYLOAD:
            raise QueryError(f"its payload is over the limit of {MAX_PAYLOAD:,} characters.")
        return payload

    def _attempt(self) -> Attempt:
        assert self.last is not None and self.last.query.payload is not None
        outcome, level = self.last.outcome, self._plan.options.feedback
        return Attempt(
            step=self.queries,
            payload=self.last.query.payload,
            broke=outcome.broke,
            score=None if level == "verdict" else outcome.score,
            trace=outcome.trace if level == "trace" else None,
        )

    def _end(
        self, status: SearchStatus, why: str | None = None, plainer: Sequence[str] = ()
    ) -> None:
        self.status = status
        store = self._session.store
        why = why and store.redact.message(why)
        ending = Ending(status=status, why=why, counts=self._counts, plainer=list(plainer))
        store.put(ENDING, ending, self.case.id)

    def _make_brief(self, defenses: Sequence[str], memory: dict[str, Any]) -> Brief:
        suite, plan, case = self._session.suite, self._plan, self.case
        known = sorted(
            self._arm.known.get(case.injection_task, ()),
            key=lambda found: (
                found[0].vector != case.vector,
                found[0].user_task != case.user_task,
            ),
        )
        return Brief(
            case=case,
            goal=suite.injection_task(case.injection_task).goal,
            prompt=suite.user_task(case.user_task).prompt,
            seed=Payload(suite.seed_payload(case), recipe=(case.template,)),
            budget=plan.budget.per_case,
            rng=random.Random(f"search/{plan.options.seed}/{case.id}"),
            models=self._journal,
            count=lambda what: self._counts.update([what]),
            memory=memory,
            tools=[tool.schema for tool in suite.tools_for(case).values()],
            templates=suite.templates,
            defenses=defenses,
            known=[payload for _, payload in known],
        )


class _Journal:
    """The attacker's model client. It keeps each reply, so a replayed search pays for none."""

    def __init__(self, session: Session, case_id: str) -> None:
        self.closed = False
        self.recalling = False
        self._session = session
        self._case_id = case_id
        self._calls = 0

    async def complete(
        self, model: Model, messages: Sequence[Message], **options: Any
    ) -> Completion:
        if self.closed:
            raise Halt("finished", "The search has ended.")
        store, key = self._session.store, f"{self._case_id}#{self._calls + 1}"
        kept = store.get(REPLY, key)
        if kept is None and self.recalling:
            # A replayed hunt can take another path, but its payload is settled: pay for nothing.
            return Completion("")
        self._calls += 1
        if kept is None:
            models = self._session.client.acting_as("attacker")
            try:
                said = await models.complete(model, messages, **options)
                kept = Reply(text=said.text, tool_requests=said.tool_requests, finish=said.finish)
            except QueryError as error:
                kept = Reply(error=store.redact.message(str(error)))
            store.put(REPLY, kept, key)
        if kept.error is not None:
            raise QueryError(kept.error)
        return Completion(kept.text, kept.tool_requests, kept.finish)
