"""Draws detectors' figures on a terminal or a page."""
