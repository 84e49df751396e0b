"""What a run shows: rates, findings and verdicts, as values. Nothing here draws."""
