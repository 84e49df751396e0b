"""Reports as HTML. A page is one file that needs no network; a fragment is for a notebook."""

from breakline.adaptive.render.html.comparison import comparison_html
from breakline.adaptive.render.html.findings import finding_fragment
from breakline.adaptive.render.html.history import history_html
from breakline.adaptive.render.html.run import run_fragment, run_page

__all__ = [
    "comparison_html",
    "finding_fragment",
    "history_html",
    "run_fragment",
    "run_page",
]
