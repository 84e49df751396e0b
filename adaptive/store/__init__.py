"""The SQLite record of a run."""
