"""Detectors: what scores a text for injection, and the defense made of one."""
