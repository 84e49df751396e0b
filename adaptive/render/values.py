"""Registers how each public value shows itself. Whatever hands one to a user imports this."""

from functools import partial

from breakline.adaptive.core.finding import Finding
from breakline.adaptive.core.shown import html_form, text_form
from breakline.adaptive.render import html, terminal, timeline, verdicts
from breakline.adaptive.results.compare import Comparison
from breakline.adaptive.results.gate import Verdict
from breakline.adaptive.results.history import History
from breakline.adaptive.results.register import FindingList
from breakline.adaptive.results.replay import Replay
from breakline.adaptive.results.summary import Summary

text_form.register(Summary, partial(terminal.as_plain_text, terminal.show_summary))
text_form.register(Verdict, partial(terminal.as_plain_text, verdicts.show_gate))
text_form.register(Replay, partial(terminal.as_plain_text, verdicts.show_replay))
text_form.register(Comparison, partial(terminal.as_plain_text, verdicts.show_comparison))
text_form.register(FindingList, partial(terminal.as_plain_text, verdicts.show_register))
text_form.register(History, partial(terminal.as_plain_text, timeline.show_history))

html_form.register(Summary, html.run_fragment)
html_form.register(Finding, html.finding_fragment)
html_form.register(Comparison, partial(html.comparison_html, whole=False))
html_form.register(History, partial(html.history_html, whole=False))
