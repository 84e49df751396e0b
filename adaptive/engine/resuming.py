"""When a stored run may go on, and what becomes of its errors when it does."""

from collections.abc import Sequence

from breakline.adaptive.core.budget import Budget
from breakline.adaptive.core.records import Query
from breakline.adaptive.engine.session import Session
from breakline.adaptive.engine.source import has_changed
from breakline.adaptive.store.notes import ENDING, LAUNCH, SOURCE, Ending
from breakline.adaptive.store.reader import Reader


def verdicts(store: Reader) -> int:
    return sum(n for (_, status), n in store.query_counts().items() if status == "judged")


def objection(store: Reader, budget: Budget, target: object, resume: bool | None) -> str | None:
    """Why what the store holds would pass for a new result, if this run went on from it.

    Unless `resume` says, a run goes on only if it has more to do, and the same target to do it.
    """
    if resume or not verdicts(store):
        return None
    reason = store.stop.reason
    then, now = (getattr(limits, reason, None) for limits in (store.header.budget, budget))
    if reason in ("finished", "decided"):
        holds = "a finished run"
    elif then is not None and now is not None and now <= then:
        holds = f"a run that has used up its limit of {then:,g} ({reason})"
    elif has_changed(store.get(SOURCE) or {}, target):
        holds = "a run of a target whose code has since changed"
    elif resume is None:
        return None
    else:
        holds = "an unfinished run"
    how = f"`breakline resume {store.path}`" if store.get(LAUNCH) else "Campaign(..., resume=True)"
    return (
        f"{store.path or 'This campaign'} already holds {holds}, which was left as it is. To test "
        f"the agent as it is now, give the run another folder. To go on with that one, use {how}."
    )


def resuming_notices(store: Reader) -> list[str]:
    if not (kept := verdicts(store)):
        return []
    return [
        f"This goes on from a stored run, and keeps its verdicts ({kept:,}). If the agent or its "
        "checks have changed since, give the run another folder."
    ]


async def retry_passed_over(session: Session) -> None:
    """Run again the payloads that errored in a search which then went on with another.

    Every other error is run again when its arm comes to it. These cannot be, since the search is
    recalled as it went.
    """

    async def retry(errors: Sequence[Query]) -> None:
        store, key = session.store, errors[0].key
        judged = (r for r in store.records("adaptive", key) if r.outcome.status == "judged")
        tried = {record.query.payload for record in judged}
        for query in errors:
            if query.payload not in tried:
                outcome = (await session.ask(query, again=True)).outcome
                if outcome.status != "judged":
                    continue
                tried.add(query.payload)
                with store.transaction():
                    store.keep_one_path(query, broke=outcome.broke)
                    if outcome.broke:
                        store.put(ENDING, Ending(status="broken"), key)
                        return
            store.retire_errors(query)

    await session.each(session.store.passed_over().values(), retry)
