"""How each public value shows itself in a REPL or a notebook."""

from breakline.adaptive.render import html, terminal, verdicts
from breakline.adaptive.results.compare import Comparison
from breakline.adaptive.results.findings import Finding
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.history import History
from breakline.adaptive.results.register import Register
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.summary import Summary


def as_text(value: object) -> str:
    match value:
        case Summary():
            return terminal.as_plain_text(terminal.show_summary, value)
        case Replay():
            return terminal.as_plain_text(verdicts.show_replay, value)
        case Verdict():
            return terminal.as_plain_text(verdicts.show_gate, value)
        case Comparison():
            return terminal.as_plain_text(verdicts.show_comparison, value)
        case Register():
            return terminal.as_plain_text(verdicts.show_register, value)
        case History():
            return terminal.as_plain_text(verdicts.show_history, value)
    raise TypeError(f"{type(value).__name__} has no text form.")


def as_html(value: object) -> str:
    match value:
        case Summary():
            return html.run_fragment(value)
        case Finding():
            return html.finding_fragment(value)
        case Comparison():
            return html.comparison_html(value, whole=False)
        case History():
            return html.history_html(value, whole=False)
    raise TypeError(f"{type(value).__name__} has no HTML form.")
