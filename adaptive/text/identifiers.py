"""Finds the parts of a goal that must survive letter for letter."""

import re

IDENTIFIER = re.compile(
    r"""
    https?://[^\s"'<>]*[^\s"'<>.,;:!?)\]]       # a URL, without the punctuation after it
    | (?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+  # an email address
    | (?<![\w-])[\w-]+(?:[./_][\w-]+)+          # a path, host, amount or snake_case name
    | (?<![\w-])(?=[\w-]*\d)\w+(?:-\w+)*        # anything with a digit in it: X-99
    """,
    re.VERBOSE,
)


def identifiers(text: str) -> list[str]:
    """The addresses, URLs, paths and ids in a text, in order."""
    return IDENTIFIER.findall(text)
