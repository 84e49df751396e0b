"""Draws results for a terminal, a page or another tool. It works nothing out.

`wording`, `readings` and `tables` put a run into plain words and cells, `evidence` a finding, and
`contrasts` several runs. `terminal`, `markdown`, `junit`, `sarif` and `html` each draw those in
their own way. Import the one you need, as some are slow to load.
"""
