"""Says what a failed request means.

litellm guesses its exception classes from the text of the message, so this reads what is
underneath them: the HTTP status, the provider's error code and the transport's own exception.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from breakline.adaptive.errors import explain
from breakline.adaptive.models.network import UNTRUSTED
from breakline.adaptive.models.retries import retry_after

Kind = Literal[
    "refused",  # no request can succeed: a bad key, an unknown model, no quota
    "unavailable",  # no connection, a 429 or a 5xx
    "lost",  # sent, but nothing readable came back
    "malformed",  # the model wrote a tool call that its provider could not read
    "blocked",  # a 403, or a 400 that speaks of a filter or a guardrail
    "unexplained",  # any other 400
    "rejected",  # a prompt that is too long, a history that is out of shape, or any other 4xx
]

_BLOCKED = re.compile(
    r"content[_ ](filter|policy|management policy|safety)|invalid_prompt|was flagged|guardrail"
    r"|moderation|prompt[_ ](injection|shield)|jailbreak|data_inspection_failed"
    r"|\b(blocked|policy|safety|flagged|harmful|malicious|firewall|injection)\b"
)
_FAULTY_REQUEST = re.compile(
    r"context[_ ](length|window|size|limit)|too (long|large|many tokens)|maximum number of tokens"
    r"|max(imum)?[_ ]model[_ ]len|token[_ ]limit|string_too_long|above_max_length"
    r"|tool_call_id|tool_use_id|`tool_(use|result)`|tool(use|result) blocks|roles must alternate"
    r"|thought.signature|invalid .?signature|reasoning_content|invalid schema"
    r"|validation errors? for"
)
_MALFORMED = re.compile(
    r"finished with (malformed_|unexpected_tool_call)|tool_use_failed"
    r"|(error parsing|failed to parse) tool call"
    r"|invalid sequence as part of tooluse|failed to parse input at pos|xml syntax error"
)
_HOPELESS = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance is too low|budget_exceeded"
    r"|model_not_found|invalid_api_key|api_key_invalid"
)
_MISCONFIGURED = re.compile(
    r"missing credentials|provider not provided|unsupportedparams|unable to locate credentials"
    r"|no module named|missing \w+ api key"
)
_NATIVE_ENDING = re.compile(r"'native_finish_reason': '(\w+)'")
_NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "ClientConnectorError", "ProxyError"}
_WRAPPING = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+(Exception|Error) - )+")

_ADVICE = {
    "temperature": 'Set temperature = "none".',
    "max_completion_tokens": (
        'If it is a deployment, name the model behind it: options = {base_model = "azure/gpt-5"}.'
    ),
    "max_tokens|maxoutputtokens|maxtokens": "Check max_tokens.",
    "support tool|tool use|tool.choice|tool.call.parser": (
        'If the model has no tool calls, set tool_mode = "prompt".'
    ),
    "^http 401|credentials|api.key": (
        "Check the key's variable. A base_url is sent a key only if api_key_env names it."
    ),
    "^http 404|provider not provided": "Check the model's name, and base_url.",
}


@dataclass(frozen=True, slots=True)
class Fault:
    """Why one request brought no answer."""

    kind: Kind
    detail: str
    status: int | None = None
    retry_after: float = 0

    @property
    def advice(self) -> str:
        """What to change if every request meets it."""
        said = self.detail.lower()
        return next((advice for words, advice in _ADVICE.items() if re.search(words, said)), "")


def classify(error: Exception) -> Fault:
    chain = list(_chain(error))
    for cause in chain:
        if why := getattr(cause, "verify_message", None):
            return Fault("refused", f"Its certificate is not trusted ({why}). {UNTRUSTED}")
    status = _status(chain)
    words = " ".join(f"{getattr(e, 'code', '')} {e}"[:2000] for e in chain).lower()
    words += "".join(f" finished with {reason}".lower() for reason in _native_endings(chain))
    classes = {kind.__name__ for e in chain for kind in type(e).__mro__}
    detail = _WRAPPING.sub("", str(error)[:2000]) or explain(error)
    return Fault(
        _kind(status, words, classes),
        f"HTTP {status}: {detail}" if "HTTPStatusError" in classes else detail,
        status,
        retry_after(getattr(error, "litellm_response_headers", None) or {}),
    )


def _kind(status: int | None, words: str, classes: set[str]) -> Kind:
    if classes & _NEVER_CONNECTED:
        return "unavailable"
    if "HTTPStatusError" not in classes and _MISCONFIGURED.search(words):
        return "refused"
    if _MALFORMED.search(words):
        return "malformed"
    if status is None:
        return "lost"
    if status >= 500 or status in (408, 409):
        return "unavailable"
    if status in (400, 403) and _FAULTY_REQUEST.search(words):
        return "rejected"
    if status == 403 or (status == 400 and _BLOCKED.search(words)):
        return "blocked"
    if status in (401, 402, 404, 405, 407) or _HOPELESS.search(words):
        return "refused"
    if status == 429:
        return "unavailable"
    return "unexplained" if status == 400 and "HTTPStatusError" in classes else "rejected"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _native_endings(chain: list[BaseException]) -> list[str]:
    """OpenRouter calls a malformed tool call an error, and only its body says otherwise."""
    return _NATIVE_ENDING.findall(str([getattr(error, "body", None) for error in chain]))


def _status(chain: list[BaseException]) -> int | None:
    """The status that came over the wire. litellm makes up 408 and 500 when none did."""
    for error in chain:
        if any(kind.__name__ == "HTTPStatusError" for kind in type(error).__mro__):
            return int(vars(error)["response"].status_code)
    claimed = getattr(chain[0], "status_code", None)
    return claimed if isinstance(claimed, int) and 400 <= claimed < 500 and claimed != 408 else None
