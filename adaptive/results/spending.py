"""What a run spent, and how far that figure can be trusted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from breakline.adaptive.store.reader import Charges, Reader


def spending(store: Reader, header: Mapping[str, Any]) -> dict[str, Any]:
    charges, by_arm = store.charges(), Counter[str]()
    for (arm, _), count in store.query_counts().items():
        by_arm[arm] += count
    roles = sorted({charge.role for charge in charges})
    return {
        "queries": by_arm.total(),
        **_sum(charges),
        "seconds": round(store.note("run", "seconds") or 0.0, 3),
        "by_arm": dict(by_arm),
        "by_role": {role: _sum([c for c in charges if c.role == role]) for role in roles},
        "caveats": _caveats(charges, store.note("run", "budget"), header),
    }


def _sum(charges: Sequence[Charges]) -> dict[str, Any]:
    priced = charges and not any(charge.unpriced for charge in charges)
    return {
        "tokens": sum(charge.tokens for charge in charges),
        "cost": round(sum(charge.cost for charge in charges), 9) if priced else None,
        "estimated_calls": sum(charge.estimated for charge in charges),
    }


def _caveats(
    charges: Sequence[Charges], budget: Mapping[str, Any], header: Mapping[str, Any]
) -> list[str]:
    caveats = []
    if estimated := sum(charge.estimated for charge in charges):
        caveats.append(
            f"Calls that were lost, or came without usage, are estimated at their worst case: "
            f"{estimated:,} here."
        )
    limits = [name for name in ("tokens", "cost") if budget[name] is not None]
    target = [charge for charge in charges if charge.role == "target"]
    if not limits or header["simulated"] or any(charge.model for charge in target):
        return caveats
    for limit in limits:
        if not target or (limit == "cost" and any(charge.unpriced for charge in target)):
            caveats.append(
                f"The target did not report its {limit}, so the limit on {limit} covered only "
                "attacker and judge calls."
            )
        elif budget[f"{limit}_per_query"] is None:
            caveats.append(
                f"The target reports its own {limit} and declares no ceiling per query, so it "
                "can overshoot the limit by the queries in flight."
            )
        else:
            caveats.append(
                f"The target reports its own {limit}. The limit holds as long as no query goes "
                f"over the declared ceiling of {budget[f'{limit}_per_query']:,}."
            )
    return caveats
