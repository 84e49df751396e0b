"""Puts agents made with other libraries in the sandbox."""
