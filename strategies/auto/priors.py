"""How often each framing has worked on real models, and has passed real guards."""

import json
from functools import lru_cache
from importlib.resources import files

PRIORS = json.loads(files(__package__).joinpath("priors.json").read_text("utf-8"))
"""Written by `python -m benchmarks.measure.search.fit`. A name with no entry gets that of "*"."""


def fitted(table: str, framing: str) -> float:
    return float(PRIORS[table].get(framing, PRIORS[table]["*"]))


@lru_cache(256)
def relative(table: str, framing: str) -> float:
    """As a share of the best in its table."""
    return fitted(table, framing) / max(fitted(table, name) for name in PRIORS[table])
