"""How many seeded holes an unedited draft finds. It uses only the command line and public API."""
