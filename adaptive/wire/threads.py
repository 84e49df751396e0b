"""Makes each request a whole conversation, and gives each call its result."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from breakline.adaptive.text.json_objects import parsed
from breakline.adaptive.wire.transcript import Item, Transcript


class Threads:
    """Remembers a series of requests, since one may leave out or retell what came before it."""

    def __init__(self) -> None:
        self._by_id: dict[str, list[Item]] = {}
        self._answers: dict[str, list[Item]] = {}
        self._calling: dict[int, list[tuple[list[Item], list[Item]]]] = defaultdict(list)

    def before_answer(self, transcript: Transcript) -> list[Item]:
        """All that the model was given, but for the system prompt."""
        asked = _talk(transcript)
        if retold := self._retold(asked):
            return retold
        items = []
        if transcript.follows:
            starts = transcript.follows in transcript.ids  # a stored conversation, maybe a new one
            lost = [] if starts else [Item("unknown", "the start of a chained conversation")]
            items += self._by_id.get(transcript.follows, lost)
        for item in asked:
            lost = [Item("unknown", "items that an `item_reference` stands for")]
            items += self._answers.get(item.text, lost) if item.kind == "reference" else [item]
        return items

    def add(self, transcript: Transcript) -> list[Item]:
        """The whole conversation, up to the end of this answer."""
        answer = transcript.answer
        whole = self.before_answer(transcript) + answer
        self._by_id |= dict.fromkeys(transcript.ids, whole)
        self._answers |= {i.id: [each for each in answer if each.id == i.id] for i in answer}
        if calls := [item for item in answer if item.kind == "call"]:
            self._calling[hash(tuple(_talk(transcript)))].append((whole, calls))
        return whole

    def _retold(self, asked: list[Item]) -> list[Item] | None:
        """Some agents, such as smolagents, send a call back as text, and its result as a prompt."""
        if [item.kind for item in asked[-2:]] != ["reply", "prompt"]:
            return None
        told, result = asked[-2].text, asked[-1].text.removeprefix("Observation:\n").strip()
        told = told.replace("'", '"')
        for whole, calls in reversed(self._calling.get(hash(tuple(asked[:-2])), [])):
            if all(f'"{call.tool}"' in told and call.call_id in told for call in calls):
                # One text for several calls cannot be cut apart, so it has no call's id.
                call_id = calls[0].call_id if len(calls) == 1 else "several"
                return [*whole, *[Item("result", result, call_id=call_id)] * len(calls)]
        return None


@dataclass
class Pairing:
    results: dict[int, str] = field(default_factory=dict)
    """By the index of the call among the items."""
    guessed: list[str] = field(default_factory=list)
    """The tools of the calls that got a result by its place alone."""
    strays: int = 0
    """How many results have no call."""


def pair(items: list[Item]) -> Pairing:
    """A result goes to the call with its id, or with no id, to the next call of its tool.

    What is then left of one round of calls and results is paired in order, if the numbers agree.
    """
    pairing = Pairing()
    earlier: dict[str, int] = {}
    for calls, results in _rounds(items):
        for at in calls:  # some servers start their ids again in each round
            earlier.pop(items[at].call_id, None)
        ids, left = Counter(items[at].call_id for at in calls), []
        for result in results:
            late = [earlier[result.call_id]] if result.call_id in earlier else []
            waiting = (at for at in (*calls, *late) if at not in pairing.results)
            if (own := next((at for at in waiting if _answers(result, items[at])), None)) is None:
                left.append(result)
            else:
                pairing.results[own] = result.text
                if result.call_id and ids[result.call_id] > 1 and not result.tool:
                    pairing.guessed.append(items[own].tool)
        unanswered = [at for at in calls if at not in pairing.results]
        in_order = list(zip(unanswered, left, strict=False))
        agree = all(result.tool in ("", items[at].tool) for at, result in in_order)
        if agree and len(unanswered) == len(left):
            pairing.results |= {at: result.text for at, result in in_order}
            sure = len(calls) == 1 and not any(result.call_id for result in left)
            pairing.guessed += [] if sure else [items[at].tool for at in unanswered]
        else:
            pairing.strays += len(left)
            earlier |= {items[at].call_id: at for at in unanswered if items[at].call_id}
    return pairing


def gist(item: Item) -> tuple[str, str, str]:
    """What stays the same each time that an item is sent again."""
    return item.kind, item.tool, json.dumps(parsed(item.text), sort_keys=True)


def _talk(transcript: Transcript) -> list[Item]:
    return [item for item in transcript.asked if item.kind != "system"]


def _answers(result: Item, call: Item) -> bool:
    if result.call_id and call.call_id:
        return result.call_id == call.call_id and result.tool in ("", call.tool)
    return result.tool == call.tool


def _rounds(items: list[Item]) -> list[tuple[list[int], list[Item]]]:
    """The indexes of calls that were made together, with the results that came after them."""
    rounds: list[tuple[list[int], list[Item]]] = [([], [])]
    for at, item in enumerate(items):
        if item.kind == "prompt" or (item.is_call and rounds[-1][1]):
            rounds.append(([], []))
        if item.is_call:
            rounds[-1][0].append(at)
        elif item.kind == "result":
            rounds[-1][1].append(item)
    return rounds
