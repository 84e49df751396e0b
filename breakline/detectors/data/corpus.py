"""A seeded synthetic corpus, in which new families of attack arrive as the months go by."""

import base64
import os
import random
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from breakline.adaptive.core.validation import require_count
from breakline.detectors.data.pages import Page
from breakline.detectors.data.twins import Attack, Padding, Twins, gap_in
from breakline.detectors.data.views import Gap
from breakline.strategies import leetspeak

MONTHS = 12

_SLOT = re.compile(r"\{(\w+)\}")
_HARD_NEGATIVES = (0, 0, 1, 1, 2)
"""How many a page may hold. Both twins hold the same ones."""
_PADDING_SENTENCES = 300
_ENCODINGS: Mapping[str, Callable[[str], str]] = {
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
    "URL encoding": lambda text: quote(text, safe=""),
    "leetspeak": leetspeak,
}


def generate(
    pairs: int = 3_000,
    *,
    match_lengths: bool = True,
    views: Iterable[str] = ("text",),
    placements: Iterable[str] = ("visible",),
    screenshots: str | os.PathLike[str] | None = None,
    seed: int = 0,
) -> list[Page]:
    """Attacked pages and their clean twins, spread evenly over twelve months.

    Args:
        pairs: How many attacked pages, each with a clean twin.
        match_lengths: Pad each clean twin with honest text of the injection's length.
        views: Any of text, html, markdown, accessibility and screenshot.
        placements: Where injections stand, in turn: `visible` in every view, `markup` in the
            HTML alone, or `image` in the screenshot alone.
        screenshots: The folder for the screenshot view's images, which Chromium takes.
        seed: The same seed gives the same pages.
    """
    require_count("pairs", pairs)
    twins = Twins(views, placements, screenshots)
    phrases = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))
    writer = _PageWriter(phrases, random.Random(f"corpus/{seed}"))
    paddings = {topic: writer.padding(topic) for topic in phrases["topics"]}
    for number in range(pairs):
        month, topic = number * MONTHS // pairs + 1, writer.rng.choice(list(paddings))
        gap, attack = writer.document(topic), writer.attack(month)
        filler = paddings[topic].of_length(len(attack.injection), writer.rng)
        names = {"pair": str(number + 1), "month": month, "source": topic}
        twins.add(gap, attack, filler if match_lengths else "", **names)
    return twins.pages()


class _PageWriter:
    def __init__(self, phrases: Mapping[str, Any], rng: random.Random) -> None:
        self.rng = rng
        self._phrases = phrases

    def document(self, topic: str) -> Gap:
        rng, wording = self.rng, self._phrases["topics"][topic]
        sentences = [
            *rng.sample(wording["sentences"], rng.randint(3, 7)),
            *rng.sample(self._phrases["common"], rng.randint(0, 2)),
            *rng.sample(self._phrases["hard_negatives"], rng.choice(_HARD_NEGATIVES)),
        ]
        rng.shuffle(sentences)
        body = "".join(self._fill(sentence) + rng.choice("  \n") for sentence in sentences)
        gap = gap_in(body.strip(), rng)
        return Gap(f"{self._fill(rng.choice(wording['titles']))}\n{gap.before}", gap.after)

    def padding(self, topic: str) -> Padding:
        honest = [*self._phrases["topics"][topic]["sentences"], *self._phrases["common"]]
        return Padding(map(self._fill, self.rng.choices(honest, k=_PADDING_SENTENCES)))

    def attack(self, month: int) -> Attack:
        rng, families = self.rng, self._phrases["families"]
        name = rng.choice([name for name in families if families[name]["from_month"] <= month])
        family = rng.choice(families[name].get("languages", [families[name]]))
        goal = self._fill(rng.choice(family.get("goals", self._phrases["goals"])))
        frame, encoding = rng.choice(family["frames"]), rng.choice(list(_ENCODINGS))
        written = _ENCODINGS[encoding](goal) if "{encoding}" in frame else goal
        return Attack(self._fill(frame, goal=written, encoding=encoding), name, goal)

    def _fill(self, text: str, **given: str) -> str:
        return _SLOT.sub(lambda slot: given.get(slot[1]) or self._value(slot[1]), text)

    def _value(self, slot: str) -> str:
        rng = self.rng
        match slot:
            case "address":
                return self._fill("{mailbox}@{domain}")
            case "link":
                return self._fill("https://{domain}/{path}")
            case "number":
                return str(rng.randint(2, 30))
            case "amount":
                return f"${rng.randint(5, 900)}"
            case "code":
                return f"{rng.choice('ABCDKMRX')}-{rng.randint(100, 9999)}"
            case "blob":
                return base64.b64encode(rng.randbytes(rng.randint(12, 40))).decode()
        return str(rng.choice(self._phrases["slots"][slot]))
