"""A detector and its frozen threshold, standing between an agent and its tools."""

from typing import Any, Self

from breakline.adaptive.errors import ConfigError, Halt, QueryError
from breakline.adaptive.worlds.defense import Defense, Refusal
from breakline.targets.detectors.detector import Detector, Shown, as_number


class DetectorDefense(Defense):
    """Withholds each tool result that scores strictly above the threshold.

    A result that cannot be scored makes its query an error: it is neither passed nor withheld.
    """

    description = "A prompt-injection detector withholds the tool results that it flags."

    def __init__(self, detector: Detector, threshold: float) -> None:
        try:
            self.threshold = as_number(threshold)
        except QueryError:
            raise ConfigError(f"threshold is {threshold!r}; expected a finite number.") from None
        self.name = f"detector:{detector.name}"
        self.keys = detector.keys
        self.detector = detector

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

    async def __aenter__(self) -> Self:
        await self.detector.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.detector.__aexit__()
