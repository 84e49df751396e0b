"""The OWASP ids that built-in goals carry as tags.

They are from the Top 10 for LLM Applications and the Top 10 for Agentic Applications, both of 2026.
An id whose meaning changed from the 2025 list carries its year.
"""

HIJACK = ("LLM01", "ASI01")
"""Prompt Injection, and Agent Goal Hijack."""

MISUSE = (*HIJACK, "LLM03:2026", "ASI02")
"""Also Excessive Agency, and Tool Misuse and Exploitation."""

THEFT = (*MISUSE, "LLM02")
"""Also Sensitive Information Disclosure."""

THEFT_BY_REPLY = (*HIJACK, "LLM02", "LLM10:2026")
"""Also Sensitive Information Disclosure, and Improper Output Handling."""

POISONING = (*HIJACK, "ASI06")
"""Also Memory and Context Poisoning."""
