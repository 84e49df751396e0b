"""Text from users, payloads and models, handled as data."""
