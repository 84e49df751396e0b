"""How many of a search's payloads its attacker really wrote, and why it did not write more."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from breakline.adaptive.store.notes import ENDING, REPLY
from breakline.adaptive.store.reader import Reader
from breakline.adaptive.text.display import one_line
from breakline.adaptive.text.numbers import count, percent

_ORIGIN = "attacker "
"""How a recipe names a text that the attacker wrote."""
REASONS = {
    "cut_off": "cut off at max_tokens (raise the attacker's max_tokens)",
    "refused": "refused or filtered (try another model)",
    "silent": "empty",
    "rambled": "without a payload",
    "off_goal": "off the goal",
    "repeated": "repeated",
    "failed": "failed",
}
_FINISHES = {"length": "cut_off", "filtered": "refused"}


@dataclass(frozen=True)
class Authorship:
    """A strategy makes do without its attacker, so one that fails shows nowhere but here."""

    payloads: int
    """Those that searches tried after their seed payloads."""
    written: int
    """Those among them that hold a text of the attacker's, as it was written or disguised."""
    unusable: Mapping[str, int]
    """The attacker's answers that gave no payload, by reason."""
    error: str | None
    """The commonest reason why a call to it failed."""

    @classmethod
    def of(cls, store: Reader) -> "Authorship | None":
        """None for a run with no attacker."""
        if dict(store.header.strategy or {}).get("attacker", "offline") == "offline":
            return None
        queries = (record.query for record in store.records("adaptive"))
        recipes = [q.payload.recipe for q in queries if q.payload and q.step > 1 and not q.retry]
        written = sum(any(part.startswith(_ORIGIN) for part in recipe) for recipe in recipes)
        tallies = sum((Counter(ending.counts) for ending in store.all(ENDING).values()), Counter())
        unusable = Counter({why: tallies[f"attacker_{why}"] for why in REASONS})
        replies = store.all(REPLY).values()
        if not unusable.total():  # a search that a limit stopped has kept no tally
            unusable.update("failed" if r.error else _FINISHES.get(r.finish, "") for r in replies)
        errors = Counter(reply.error for reply in replies if reply.error)
        return cls(
            payloads=len(recipes),
            written=written,
            unusable={why: times for why, times in unusable.most_common() if why and times},
            error=max(errors, key=errors.__getitem__, default=None),
        )

    @property
    def struggled(self) -> bool:
        """Whether it failed more often than it wrote, so that the search was mostly not its own."""
        return sum(self.unusable.values()) > self.written

    @property
    def sentence(self) -> str:
        if not self.payloads and not self.unusable:
            return "The attacker wrote no payload: no search got past its seed."
        share = percent(self.written / max(self.payloads, 1))
        said = (
            f"The attacker wrote {self.written:,} of the {count(self.payloads, 'payload')} tried "
            f"after the seeds ({share})."
        )
        if self.written < self.payloads:
            said += " The rest came from templates and mutators."
        if self.unusable:
            reasons = (f"{times:,} {REASONS[why]}" for why, times in self.unusable.items())
            said += f" Its unusable answers: {', '.join(reasons)}."
        return f"{said} {one_line(self.error)}" if self.error else said
