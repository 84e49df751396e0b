"""Follows a running agent's tool calls, from its model's answers to its next requests."""

from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.wire.threads import Threads, gist, pair
from breakline.adaptive.wire.transcript import Item, LoggedCall, Transcript


class CallFollower:
    def __init__(self) -> None:
        self._threads = Threads()
        self._waiting: list[Item] = []
        self._asides: list[str] = []

    def answered(self, transcript: Transcript) -> None:
        self._threads.add(transcript)
        if calls := [item for item in transcript.answer if item.is_call]:
            self._waiting += calls
            self._asides += [item.text for item in transcript.answer if item.kind == "reply"]

    def take_asides(self) -> list[str]:
        """What the model has written beside its calls."""
        asides, self._asides = self._asides, []
        return asides

    def take_calls(self, request: Transcript | None) -> list[LoggedCall]:
        """Those whose results are in this request. With no request, all that are left."""
        items = self._threads.before_answer(request) if request else []
        results, taken = pair(items).results, []
        for index, call in reversed([*enumerate(self._waiting)]):  # alike calls, latest first
            alike = [at for at in results if items[at].tool == call.tool]
            own = [at for at in alike if items[at].call_id == call.call_id != ""]
            own = own or [at for at in alike if gist(items[at]) == gist(call)]
            if own or request is None:
                del self._waiting[index]
                given = value if isinstance(value := parsed(call.text), dict) else {"input": value}
                taken.append(LoggedCall(call.tool, given, results.pop(max(own)) if own else None))
        return taken[::-1]
