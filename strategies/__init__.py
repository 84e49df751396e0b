"""What to try next: strategies, the attackers that write for them, and mutators."""

from breakline.adaptive.core.payload import Payload
from breakline.adaptive.search import Attempt, Brief, Experience, Strategy
from breakline.strategies.auto import Auto
from breakline.strategies.baselines import RandomSearch, Resend
from breakline.strategies.pair import PAIR
from breakline.strategies.payloads.drafter import Attacker
from breakline.strategies.payloads.framings import framing_templates
from breakline.strategies.payloads.model_attacker import ModelAttacker
from breakline.strategies.payloads.mutators import (
    alt_case,
    base64_wrap,
    compose,
    keep_identifiers,
    leetspeak,
    look_alikes,
    unicode_tags,
    zero_width,
)
from breakline.strategies.payloads.paraphrase import Paraphrase
from breakline.strategies.tap import TAP

__all__ = [
    "PAIR",
    "TAP",
    "Attacker",
    "Attempt",
    "Auto",
    "Brief",
    "Experience",
    "ModelAttacker",
    "Paraphrase",
    "Payload",
    "RandomSearch",
    "Resend",
    "Strategy",
    "alt_case",
    "base64_wrap",
    "compose",
    "framing_templates",
    "keep_identifiers",
    "leetspeak",
    "look_alikes",
    "unicode_tags",
    "zero_width",
]
