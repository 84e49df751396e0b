"""How a public value shows itself in a REPL or a notebook. `render/values.py` registers each."""

from functools import singledispatch


@singledispatch
def text_form(value: object) -> str:
    return object.__repr__(value)


@singledispatch
def html_form(value: object) -> str | None:
    """None tells a notebook to show the text."""
    return None
