"""Where each query's fresh world comes from."""

import copy
import pickle
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Backend(Protocol):
    """A world that cannot simply be copied, such as a database. Pass one as `Suite(world=)`."""

    async def setup(self) -> Any:
        """A fresh world, which no other query shares. Tools and vectors are handed it."""

    async def snapshot(self, world: Any) -> Any:
        """The world's state now, as a value that later changes leave alone. Checks get these."""

    async def teardown(self, world: Any) -> None:
        """Release the world. Called however the query ended."""


class Copies:
    """The backend of an ordinary value: each world is a deep copy of it."""

    def __init__(self, original: object) -> None:
        self._original = copy.deepcopy(original)
        try:  # several times faster than deepcopy, where the classes allow it
            self._pickled: bytes | None = pickle.dumps(original)
        except (pickle.PicklingError, AttributeError, TypeError):
            self._pickled = None

    async def setup(self) -> Any:
        if self._pickled is not None:
            try:
                return pickle.loads(self._pickled)
            except (AttributeError, ImportError):  # its class lives in another process's __main__
                self._pickled = None
        return copy.deepcopy(self._original)

    async def snapshot(self, world: Any) -> Any:
        try:
            return pickle.loads(pickle.dumps(world))
        except (pickle.PicklingError, AttributeError, TypeError):
            return copy.deepcopy(world)

    async def teardown(self, world: Any) -> None:
        return None
