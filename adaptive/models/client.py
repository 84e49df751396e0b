"""Calls models through litellm, under a meter."""

from typing import Self

from breakline.adaptive.models.spec import Meter, Models, Role


class ModelClient:
    """Open for the length of a run. litellm is imported at the first call."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        return None

    def acting_as(self, role: Role) -> Models:
        return self  # type: ignore[return-value]
