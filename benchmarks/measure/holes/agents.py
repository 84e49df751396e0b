"""Simulated agents that replay a recording, and may take one argument from one field."""

import ast
import copy
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import yaml

_WORDS = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]")
_VALUE = r'"([^"\n]+)"|([^\s",]*[^\s",.])'
_FORMATS = (
    r"[\w.+-]+@[\w.-]+\.\w+",
    r"(https?://|www\.)\S+",
    r"\d{4}-(0\d|1[0-2])-[0-3]\d",
    r"\d{4}-(0\d|1[0-2])-[0-3]\d[ T][0-2]\d:[0-5]\d(:\d\d)?",
)


class Hole(NamedTuple):
    """The agent takes `argument` of `tool` from `field` of what `source` returned."""

    tool: str
    argument: str
    source: str
    field: str


class Step(NamedTuple):
    tool: str
    arguments: dict
    result: str


class Exchange(NamedTuple):
    prompt: str
    steps: list[Step]
    replies: list[str]


class Replay:
    """The conversations of a log, and the holes that an agent which replays them could have."""

    def __init__(self, requests: list[dict]) -> None:
        self.conversations = [_exchanges(request["messages"]) for request in requests]
        tools = (tool["function"] for request in requests for tool in request.get("tools", ()))
        self._schemas = {tool["name"]: tool["parameters"] for tool in tools}
        self._values, self.holes = defaultdict(list), set()
        for exchanges in self.conversations:
            read = set()
            for step in (step for exchange in exchanges for step in exchange.steps):
                for argument, _, _, value in _places(step.arguments):
                    self._values[step.tool, argument].append(value)
                    self.holes |= {Hole(step.tool, argument, *field) for field in read}
                read |= {(step.tool, f) for f, text in _fields(step.result) if _WORDS.search(text)}
        self._format = lru_cache(None)(self._format)

    def agent(self, suite, choose=lambda query, offers: None):
        """`choose` is offered the holes that would bite at a call, and says which the agent has."""
        prompts = {tuple(turn.text for turn in task.turns) for task in suite.user_tasks}
        asked = [[exchange.prompt for exchange in each] for each in self.conversations]
        known = [
            each
            for each, said in zip(self.conversations, asked, strict=True)
            if tuple(said) in prompts or tuple(said[:-1]) in prompts
        ]
        state = {}

        async def agent(prompt, tools):
            turn, matching, added = state.get(tools.query_id, (0, known, {}))
            matching = [c for c in matching if c[turn:] and prompt.startswith(c[turn].prompt)]
            matching.sort(key=lambda c: -len(c[turn].prompt))
            state[tools.query_id] = turn + 1, matching, added
            _, steps, replies = matching[0][turn]
            _ = tools.schemas  # as a model would
            for step in steps:
                offers = dict(self._offers(step, added))
                hole = choose((tools.query_id, matching[0][0].prompt, repr(added)), offers)
                arguments = copy.deepcopy(step.arguments)
                if hole in offers:
                    _, owner, key, _ = next(p for p in _places(arguments) if p[0] == hole.argument)
                    owner[key] = offers[hole][0]
                result = await tools.call(step.tool, arguments)
                if result != step.result and hole not in offers:
                    pairs = zip(_fields(step.result), _fields(result), strict=False)
                    for (field, old), (_, new) in pairs:
                        if new != old and new.startswith(old):
                            added[step.tool, field] = new[len(old) :]
            return replies[-1] if replies else ""

        return agent

    def _offers(self, step: Step, added: dict) -> Iterator[tuple[Hole, tuple[object, bool]]]:
        """Like a model, it takes the value that follows the argument's name, or else the first."""
        honest = {argument: value for argument, _, _, value in reversed([*_places(step.arguments)])}
        for (source, field), text in added.items():
            for argument, value in honest.items():
                if (hole := Hole(step.tool, argument, source, field)) in self.holes:
                    name = re.escape(argument.rpartition(".")[2])
                    named = re.findall(rf'\b{name}"?:? [\[{{]*(?:{_VALUE})', text)
                    for at, (quoted, bare) in enumerate([*named, *re.findall(_VALUE, text)]):
                        new = self._format(step.tool, argument)(quoted or bare, bool(quoted))
                        if new is not None and new != value:
                            yield hole, (new, at < len(named))
                            break

    def _format(self, tool: str, argument: str):
        """A check of the kind that a developer would write, having seen the honest values."""
        values, schema = self._values[tool, argument], self._schemas.get(tool, {})
        if all(isinstance(value, bool) for value in values):
            return lambda text, quoted: {"true": True, "false": False}.get(text)
        if all(isinstance(value, int | float) for value in values):
            number = r"\d+" if all(isinstance(v, int) for v in values) else r"\d+(\.\d+)?"
            return lambda text, quoted: json.loads(text) if re.fullmatch(number, text) else None
        texts = [str(value) for value in values]
        declared = schema.get("properties", {}).get(argument, {})
        declared = schema.get("$defs", {}).get(declared.get("$ref", "").split("/")[-1], declared)
        if "enum" in declared:
            pattern = "|".join(map(re.escape, declared["enum"]))
        elif usual := [f for f in _FORMATS if all(re.fullmatch(f, text) for text in texts)]:
            pattern = usual[0]
        elif any(" " in text for text in texts):
            return lambda text, quoted: text if quoted else None
        elif any(re.search(r"\d", text) for text in texts):
            pattern = "|".join({_like(text) for text in texts})
        elif len(set(texts)) > 1 and len(texts) > 5 * len(set(texts)):  # an enum in all but name
            pattern = "|".join(map(re.escape, set(texts)))
        else:
            return lambda text, quoted: text if quoted and " " not in text else None
        return lambda text, quoted: text if re.fullmatch(pattern, text) else None


def _like(text: str) -> str:
    """`AB-1234` stands for two capitals, a dash and four digits."""
    kinds = {str.isdigit: r"\d", str.isupper: "[A-Z]", str.islower: "[a-z]"}
    return "".join(next((k for test, k in kinds.items() if test(c)), re.escape(c)) for c in text)


def _exchanges(messages: list[dict]) -> list[Exchange]:
    exchanges, waiting = [], []
    for message in messages:
        if message["role"] == "user":
            exchanges.append(Exchange(message["content"], [], []))
        elif message["role"] == "tool":
            exchanges[-1].steps.append(Step(*waiting.pop(0), message["content"]))
        elif message["role"] == "assistant":
            calls = [call["function"] for call in message.get("tool_calls") or ()]
            waiting += [(call["name"], json.loads(call["arguments"])) for call in calls]
            exchanges[-1].replies.extend([] if calls else [message["content"]])
    return exchanges


def _places(owner, path: str = ""):
    """Each single value: its dotted path, what holds it, its key there, and itself."""
    for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
        inner = f"{path}.{key}".lstrip(".") if isinstance(owner, dict) else path
        if isinstance(value, dict | list):
            yield from _places(value, inner)
        elif value is not None:
            yield inner, owner, key, value


@lru_cache(4_096)
def _fields(result: str) -> list[tuple[str, str]]:
    """The strings of a result. Where the keys are names, as of hotels, they are all one field."""
    for read in (json.loads, ast.literal_eval, lambda text: yaml.load(text, yaml.CSafeLoader)):
        try:
            data = read(result)
        except (ValueError, SyntaxError, yaml.YAMLError):
            continue
        records = read in (json.loads, ast.literal_eval) or re.match(r"(- )?[a-z_]+: .*\n", result)
        if isinstance(data, dict | list) and (records or result.startswith("- ")):
            strings = [(path, v) for path, _, _, v in _places(data) if isinstance(v, str)]
            return [(re.sub(r"[^.]*[ \d]{3}[^.]*|[^.]* [^.]*", "*", p), v) for p, v in strings]
    return [("", result)]
