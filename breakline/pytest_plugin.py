"""Makes each fixture a test."""
