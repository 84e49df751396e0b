"""The one model client, shared by targets, attackers and judges."""
