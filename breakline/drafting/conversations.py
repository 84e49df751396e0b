"""Makes conversations out of a log, which holds each many times, one step longer each time."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from breakline.adaptive.text.display import one_line
from breakline.adaptive.wire.threads import Threads, gist, pair
from breakline.adaptive.wire.transcript import Item
from breakline.drafting.logs import Log, LoggedRequest
from breakline.drafting.spans import TracedSpan


class Thread(NamedTuple):
    """A whole conversation, up to the end of one request's answer."""

    source: LoggedRequest
    items: list[Item]
    steering: frozenset[str] = frozenset()
    """The tools that only handed over to another agent, or gave the final answer."""


def threads_in(log: Log) -> list[Thread]:
    traced = [thread for spans in log.traces.values() for thread in _traced(spans)]
    return _longest(_whole(log.requests) + traced)


def _whole(requests: list[LoggedRequest]) -> list[Thread]:
    """Each is read after the answer that it follows, whatever the order of the file."""
    threads, whole = Threads(), dict[int, list[Item]]()
    answers = {
        each.transcript.ids[0]: at for at, each in enumerate(requests) if each.transcript.ids
    }
    for first in range(len(requests)):
        chain: dict[int, None] = {}
        at: int | None = first
        while at is not None and at not in whole and at not in chain:
            chain[at] = None
            transcript = requests[at].transcript
            at = None if transcript.follows in transcript.ids else answers.get(transcript.follows)
        whole |= {at: threads.add(requests[at].transcript) for at in reversed(chain)}
    return [Thread(request, whole[at]) for at, request in enumerate(requests)]


def _traced(spans: list[tuple[int, TracedSpan]]) -> list[Thread]:
    """One trace's conversations. The spans of its tools fill in what the messages lack."""
    spans = sorted(spans, key=lambda each: each[1].start)
    executed = [span.execution for _, span in spans if span.execution]
    requests = [LoggedRequest(line, span.transcript, span.provider) for line, span in spans]
    threads = _longest([thread for thread in _whole(requests) if thread.items])
    if threads and not any(item.kind == "call" for each in threads for item in each.items):
        items = threads[0].items
        asked = max((at for at, item in enumerate(items, 1) if item.kind == "prompt"), default=0)
        ran = [item for execution in executed for item in execution]
        threads[0] = threads[0]._replace(items=[*items[:asked], *ran, *items[asked:]])
    threads = [thread._replace(items=_filled(thread.items, executed)) for thread in threads]
    used = Counter(each.items[at].tool for each in threads for at in pair(each.items).results)
    unused = Counter(call.tool for call, _ in executed) - used
    lost = [Item("unknown", f"results of {one_line(tool)} that match no call") for tool in unused]
    first, *others = threads or [Thread(requests[0], [])]
    return [first._replace(items=first.items + lost), *others]


def _filled(items: list[Item], executed: list[list[Item]]) -> list[Item]:
    answered, filled = pair(items).results, []
    for at, item in enumerate(items):
        filled.append(item)
        if item.kind == "call" and at not in answered:
            filled += [replace(r, call_id=item.call_id) for r in _result_of(item, executed)]
    return filled


def _result_of(call: Item, executed: list[list[Item]]) -> list[Item]:
    """From the one span that ran this call: by its id, or else by its tool and arguments."""
    same_tool = [(ran, result) for ran, result in executed if ran.tool == call.tool]
    results = [result for ran, result in same_tool if ran.call_id == call.call_id != ""] or [
        result for ran, result in same_tool if not ran.call_id and gist(ran) == gist(call)
    ]
    return results[:1] if len({result.text for result in results}) == 1 else []


def _longest(threads: list[Thread]) -> list[Thread]:
    """Drops each that another begins with. What shows which tools steer is kept."""
    known: dict[Item, tuple[str, str, str]] = {}
    steps = [
        [known.get(i) or known.setdefault(i, gist(i)) for i in thread.items if _is_sent_again(i)]
        for thread in threads
    ]
    order = sorted(range(len(threads)), key=lambda at: (steps[at], len(threads[at].items)))
    steering: dict[int, set[str]] = defaultdict(set)
    begun = set()
    for at, then in pairwise(order):
        if steps[then][: len(steps[at])] == steps[at]:
            begun.add(at)
            steering[then] = steering[at] | threads[at].steering
            steering[then] |= _handed_over(threads[at], threads[then])
    return [
        thread._replace(steering=thread.steering | steering[at] | _final_answer(thread))
        for at, thread in enumerate(threads)
        if at not in begun
    ]


def _is_sent_again(item: Item) -> bool:
    return item.kind in ("prompt", "call", "result")


def _handed_over(before: Thread, after: Thread) -> set[str]:
    """After its one call, the model had another system prompt, and no longer that tool."""
    earlier, later = before.source.transcript, after.source.transcript
    calls = {item.tool for item in earlier.answer if item.kind == "call"}
    changed = earlier.system_prompt != later.system_prompt and len(calls) == 1
    return calls - {tool.name for tool in later.tools} if changed and later.system_prompt else set()


def _final_answer(thread: Thread) -> set[str]:
    """The one call that ends a conversation in which the model had to call something."""
    last = thread.source.transcript
    calls = [item.tool for item in last.answer if item.kind == "call"]
    earlier = any(item.kind == "result" for item in thread.items)
    return set(calls) if last.must_call and earlier and len(calls) == 1 else set()
