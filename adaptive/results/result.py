"""The old home of `Result`."""

from breakline.adaptive.results.runs import store_of
from breakline.result import Result, load

__all__ = ["Result", "load", "store_of"]
