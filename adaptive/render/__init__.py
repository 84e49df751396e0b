"""Draws results for a terminal, a page or another tool. It works nothing out.

`wording` and `tables` put a report into plain words and cells, which `terminal`, `markdown`,
`junit` and `html` each draw in their own way. Import the one you need, as some are slow to load.
"""
