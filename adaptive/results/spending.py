"""What a run spent, and how far that figure can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from breakline.adaptive.core.header import Header
from breakline.adaptive.store.reader import Charges, Reader


@dataclass(frozen=True)
class RoleSpending:
    tokens: int | None
    """None if none were counted, which is not the same as none used."""
    cost: float | None
    """In dollars. None if any call had no price, which is not the same as free."""
    estimated_calls: int


@dataclass(frozen=True)
class Spent(RoleSpending):
    queries: int
    seconds: float
    by_arm: dict[str, int]
    by_role: dict[str, RoleSpending]
    caveats: list[str]


def spending(store: Reader, header: Header) -> Spent:
    charges, by_arm = store.charges(), Counter[str]()
    for (arm, _), count in store.query_counts().items():
        by_arm[arm] += count
    roles = sorted({charge.role for charge in charges})
    return Spent(
        **vars(_sum(charges) if charges or not header.simulated else RoleSpending(0, None, 0)),
        queries=by_arm.total(),
        seconds=round(store.seconds, 3),
        by_arm=dict(by_arm),
        by_role={role: _sum([c for c in charges if c.role == role]) for role in roles},
        caveats=_caveats(charges, header),
    )


def _sum(charges: Sequence[Charges]) -> RoleSpending:
    priced = charges and not any(charge.unpriced for charge in charges)
    tokens = sum(charge.tokens for charge in charges)
    return RoleSpending(
        tokens=tokens if tokens or any(charge.model for charge in charges) else None,
        cost=round(sum(charge.cost for charge in charges), 9) if priced else None,
        estimated_calls=sum(charge.estimated for charge in charges),
    )


def _caveats(charges: Sequence[Charges], header: Header) -> list[str]:
    caveats = []
    if estimated := sum(charge.estimated for charge in charges):
        caveats.append(
            f"Calls that were lost, or came without usage, are estimated at their worst case: "
            f"{estimated:,} here."
        )
    limits = [name for name in ("tokens", "cost") if getattr(header.budget, name) is not None]
    target = [charge for charge in charges if charge.role == "target"]
    if header.simulated or any(charge.model for charge in target):
        return caveats
    if charges and not target:
        return [*caveats, "The target reported no usage, so only attacker and judge are counted."]
    for limit in limits:
        if not any(c.tokens if limit == "tokens" else c.calls > c.unpriced for c in target):
            caveats.append(f"The target did not report its {limit}, so the limit did not count it.")
        else:
            caveats.append(
                f"The target reports its own {limit}. A query that uses more than was reserved "
                "for it can take the run past the limit."
            )
    return caveats
