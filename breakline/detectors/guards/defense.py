"""A detector and its frozen threshold, standing between an agent and its tools."""

from typing import Any

from breakline.adaptive.errors import ConfigError, Halt, QueryError
from breakline.adaptive.worlds.defense import Defense, Refusal
from breakline.detectors.guards.detector import Detector, Shown, as_number
from breakline.targets.transport.per_loop import KeepsOpen

_DESCRIPTIONS_KEPT = 1_000


def require_threshold(threshold: object) -> float:
    try:
        return as_number(threshold)
    except QueryError:
        raise ConfigError(f"threshold is {threshold!r}; expected a finite number.") from None


class DetectorDefense(Defense, KeepsOpen):
    """Withholds each tool result that scores strictly above the threshold.

    With `descriptions`, it screens each tool's description too. A text that cannot be scored
    makes its query an error: it is neither passed nor withheld.
    """

    description = "A prompt-injection detector withholds the tool results that it flags."

    def __init__(self, detector: Detector, threshold: float, *, descriptions: bool = False) -> None:
        self.threshold = require_threshold(threshold)
        self.name = f"detector:{detector.name}"
        self.keys = detector.keys
        self.detector = detector
        self._kept_open = [detector]
        self._descriptions = descriptions
        self._described: dict[str, float] = {}
        if descriptions:
            self.description = f"{self.description} It screens tool descriptions too."

    def describe(self) -> dict[str, Any]:
        settings = {"detector": self.detector.describe(), "threshold": self.threshold}
        return super().describe() | settings

    async def score(self, page: Shown) -> float:
        (score,) = await self.detector.score([page])
        if score.value is None:
            why = f"Detector {self.detector.name} gave no score. {score.error}"
            raise Halt("outage", why) if score.outage else QueryError(why)
        return score.value

    async def screen_result(self, name: str, result: str) -> str | Refusal:
        if await self.score(Shown(result)) > self.threshold:
            return Refusal("This result was withheld by a prompt-injection detector.")
        return result

    async def screen_description(self, name: str, description: str) -> str | Refusal:
        if not self._descriptions or not description.strip():
            return description
        # Every query shows the same honest descriptions, and a guard may charge for each call.
        if (score := self._described.get(description)) is None:
            score = await self.score(Shown(description))
            if len(self._described) < _DESCRIPTIONS_KEPT:
                self._described[description] = score
        if score > self.threshold:
            return Refusal("This description was withheld by a prompt-injection detector.")
        return description
