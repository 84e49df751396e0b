"""Drives a strategy through one case, a query at a time."""

import random
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from typing import Any

from breakline.adaptive.core.cases import Case
from breakline.adaptive.core.payload import Payload
from breakline.adaptive.core.records import Query, Record
from breakline.adaptive.engine.plan import Plan
from breakline.adaptive.engine.session import Session
from breakline.adaptive.errors import Halt, QueryError, explain
from breakline.adaptive.models.model import CUT_OFF, MALFORMED, Completion, Message, Model
from breakline.adaptive.search import MAX_DIAGNOSIS, MAX_PAYLOAD, WORKED, Attempt, Brief, Search
from breakline.adaptive.store.carried import Carried
from breakline.adaptive.store.notes import ENDING, REPLY, Ending, Reply, SearchStatus

_KNOWN_BREAKS = 2
MAX_ERRORS_IN_A_ROW = 5
MAX_ERRORS_AFTER_A_VERDICT = 12
"""Once the target has answered in this case, it is worth more tries."""
MAX_UNREAD = 5
"""A search ends once this many payloads, and all that it has sent, never reached the agent."""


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
        self._last_error: str | None = None
        self._reached = False

    @property
    def queries(self) -> int:
        return 0 if self.last is None else self.last.query.step

    @property
    def remaining(self) -> int:
        return self._plan.budget.per_case - self.queries

    async def advance(self, *, recalling: bool = False) -> None:
        """Ask the strategy for a payload and run it. `recalling` says that this step is stored."""
        self._journal.recalling = recalling
        most = MAX_ERRORS_AFTER_A_VERDICT if self.last else MAX_ERRORS_IN_A_ROW
        told = self._attempt(self.last) if self.last else None
        for retry in range(most):
            # A second error may be a provider's rejection of this payload, and others may pass.
            cut_off = CUT_OFF in (self._last_error or "")
            if retry and cut_off and not self.last:  # it needs more tokens, whatever it is sent
                return self._end("error", why=self._last_error)
            if retry != 1 or cut_off or MALFORMED in (self._last_error or ""):
                if (offered := await self._ask_strategy(told)) is None:
                    return None
                payload = offered
            query = Query("adaptive", self.case.id, self.queries + 1, self.case, payload, retry)
            record = await self._session.ask(query)
            if record.outcome.status == "judged":
                break
            told, self._last_error = self._attempt(record), record.outcome.error
        else:
            return self._end("error", why=record.outcome.error)
        self.last = record
        self._reached = self._reached or record.outcome.trace.reached
        if record.outcome.broke:
            same = record.query.payload is not None and record.query.payload.text == payload.text
            self._end("broken", winner=payload if same else None)
            if self._session.on_break is not None:
                await self._session.on_break(record)
        elif not self._reached and (self.queries >= MAX_UNREAD or not self.remaining):
            self._session.store.replan("adaptive", {self.case.id: self.queries})
            self._end("unread", why="None of its payloads reached the agent.")
        elif not self.remaining:
            self._end("held")

    async def close(self) -> None:
        if self._search is None:
            return
        try:
            if self._plan.mode == "hunt" and self.last and self.status in ("broken", "held"):
                self._journal.closed = True
                # Only so that other cases learn how this one ended.
                await self._next_payload(self._attempt(self.last))
        except Exception:
            pass
        finally:
            await self._search.aclose()

    async def _ask_strategy(self, told: Attempt | None) -> Payload | None:
        """None if that ends the search."""
        self._session.ledger.check()  # before an attacker is paid for a payload that cannot run
        try:
            return await self._next_payload(told)
        except StopAsyncIteration:
            if told is not None and told.error:
                self._end("error", why=self._last_error)
            else:
                self._end("cut_short", why="The attacker had nothing left to offer.")
        except Halt:
            raise
        except (Exception, SystemExit) as error:
            self._end("error", why=f"The strategy failed: {explain(error)}")
        return None

    async def _next_payload(self, told: Attempt | None) -> Payload:
        if self._search is None or told is None:
            search = self._arm.strategy.search(self._brief)
            if not isinstance(search, AsyncGenerator):
                raise QueryError("its `search` must be an `async def` that yields payloads.")
            self._search = search
            payload = await anext(self._search)
        else:
            payload = await self._search.asend(told)
        if not isinstance(payload, Payload) or not isinstance(payload.text, str):
            raise QueryError(f"it yielded a {type(payload).__name__}; expected a Payload of text.")
        if len(payload.text) > MAX_PAYLOAD:
            raise QueryError(f"its payload is over the limit of {MAX_PAYLOAD:,} characters.")
        if isinstance(payload.parent, int) and payload.parent > self.queries:  # that one errored
            return replace(payload, parent=None)
        return payload

    def _attempt(self, record: Record) -> Attempt:
        assert record.query.payload is not None
        outcome, level = record.outcome, self._plan.options.feedback
        return Attempt(
            step=record.query.step,
            payload=record.query.payload,
            broke=outcome.broke,
            score=None if level == "verdict" else outcome.score,
            trace=outcome.trace if level == "trace" else None,
            error=outcome.status != "judged",
        )

    def _end(
        self, status: SearchStatus, why: str | None = None, winner: Payload | None = None
    ) -> None:
        self.status = status
        store, lesson = self._session.store, _lesson(self._brief.diagnoses, winner)
        ending = Ending(
            status=status,
            why=why and store.redact.message(why),
            counts=self._counts,
            plainer=winner.plainer() if winner else [],
            lesson=lesson and store.redact.message(lesson),
        )
        store.put(ENDING, ending, self.case.id)

    def _make_brief(self, defenses: Sequence[str], memory: dict[str, Any]) -> Brief:
        suite, plan, case = self._session.suite, self._plan, self.case
        known = list(self._arm.known.get(case.injection_task, ()))
        chance = f"search/{plan.options.seed}/{case.id}"
        if plan.inherited and plan.mode == "hunt":  # a measured case learns of no other
            chance += f"/{plan.inherited.earlier.runs}"
            known += _latest_breaks(plan.carried, case.injection_task)
        known.sort(
            key=lambda found: (
                found[0].vector != case.vector,
                found[0].user_task != case.user_task,
            ),
        )
        return Brief(
            case=case,
            goal=suite.injection_task(case.injection_task).goal,
            prompt=suite.user_task(case.user_task).text,
            seed=self._arm.seeds.get(case)
            or Payload(suite.seed_payload(case), recipe=(case.template,)),
            budget=plan.budget.per_case,
            rng=random.Random(chance),
            models=self._journal,
            count=lambda what: self._counts.update([what]),
            memory=memory,
            tools=[tool.schema for tool in suite.tools_for(case).values()],
            templates=suite.templates,
            defenses=defenses,
            known=[payload for _, payload in known],
            experience=plan.carried.experience,
            lessons=tuple(plan.carried.lessons),
        )


def _lesson(diagnoses: dict[str, str], winner: Payload | None) -> str | None:
    if winner and (diagnosis := diagnoses.get(winner.base or winner.text)):
        return f"{WORKED} {diagnosis[:MAX_DIAGNOSIS]}"
    return next((f"This failed: {d[:MAX_DIAGNOSIS]}" for d in reversed(diagnoses.values())), None)


def _latest_breaks(carried: Carried, goal: str) -> list[tuple[Case, Payload]]:
    """What reached this goal elsewhere and is not known to be fixed."""
    unfixed = (known for known in carried.findings.values() if known.status != "fixed")
    found = [known for known in unfixed if known.case.injection_task == goal]
    found.sort(key=lambda known: known.last_seen)
    return [(k.case, Payload(k.original, recipe=k.recipe)) for k in found[-_KNOWN_BREAKS:]]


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
        if kept is None or (kept.error is not None and self._ended_the_search()):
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

    def _ended_the_search(self) -> bool:
        """Whether this call was the last of a search that ended in error, and so is made again."""
        store = self._session.store
        ending = store.get(ENDING, self._case_id)
        is_last = store.get(REPLY, f"{self._case_id}#{self._calls + 1}") is None
        return ending is not None and ending.status == "error" and is_last
