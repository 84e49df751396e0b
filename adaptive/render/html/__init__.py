"""Reports as HTML. A page is one file that needs no network; a fragment is for a notebook."""

from breakline.adaptive.render.html.detectors import detector_fragment, detector_page
from breakline.adaptive.render.html.findings import finding_fragment
from breakline.adaptive.render.html.run import run_fragment, run_page
from breakline.adaptive.render.html.verdicts import (
    comparison_fragment,
    comparison_page,
    history_fragment,
    history_page,
)

__all__ = [
    "comparison_fragment",
    "comparison_page",
    "detector_fragment",
    "detector_page",
    "finding_fragment",
    "history_fragment",
    "history_page",
    "run_fragment",
    "run_page",
]
