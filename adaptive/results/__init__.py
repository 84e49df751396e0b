"""What a run shows: rates, findings and verdicts, as typed values. Nothing here draws.

`runs.summarise` reads a store into a `Summary`. `gate`, `replay`, `compare` and `history` each make
another `Report`, and `warnings` says what the reader of each must know.
"""
