"""Corpora for detectors, and the scoring and attacking of detectors on them."""
