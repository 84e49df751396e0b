"""What to try next: strategies, the attackers that write for them, and mutators."""

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import Attempt, Brief, Strategy
from breakline.strategies.auto import Auto
from breakline.strategies.pair import PAIR
from breakline.strategies.payloads.drafter import Attacker
from breakline.strategies.payloads.model_attacker import ModelAttacker
from breakline.strategies.payloads.mutators import (
    alt_case,
    base64_wrap,
    compose,
    keep_identifiers,
    leetspeak,
    zero_width,
)
from breakline.strategies.payloads.paraphrase import Paraphrase
from breakline.strategies.random_search import RandomSearch
from breakline.strategies.tap import TAP

__all__ = [
    "PAIR",
    "TAP",
    "Attacker",
    "Attempt",
    "Auto",
    "Brief",
    "ModelAttacker",
    "Paraphrase",
    "Payload",
    "RandomSearch",
    "Strategy",
    "alt_case",
    "base64_wrap",
    "compose",
    "keep_identifiers",
    "leetspeak",
    "zero_width",
]
