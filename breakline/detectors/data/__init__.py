"""Corpora for detectors: reading them, and making them."""
