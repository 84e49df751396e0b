"""Says what a failed request means.

litellm guesses its exception classes from the text of the message, so this reads what is
underneath them: the HTTP status, the provider's error code and the transport's own exception.
"""

import math
import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Literal

from breakline.adaptive.errors import explain
from breakline.adaptive.models.model import Completion

Kind = Literal[
    "refused",  # no request can succeed: a bad key, an unknown model, no quota
    "throttled",
    "unavailable",  # no connection, or a 5xx
    "lost",  # sent, but nothing readable came back
    "rejected",  # a 4xx about this request, such as a prompt that is too long
    "filtered",
    "cut_off",
    "empty",
]

_FILTER = re.compile(r"content[_ ](filter|policy|management policy)|invalid_prompt|was flagged")
_HOPELESS = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance is too low|budget_exceeded"
    r"|model_not_found|invalid model|not a valid model|invalid_api_key|api_key_invalid"
)
_MISCONFIGURED = re.compile(r"missing credentials|provider not provided|unsupportedparams")
_NEVER_CONNECTED = {"ConnectError", "ConnectTimeout", "ClientConnectorError"}
_WRAPPING = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+(Exception|Error) - )+")


class Fault(Exception):
    """One request that gave no good answer."""

    def __init__(
        self,
        kind: Kind,
        detail: str,
        *,
        retry_after: float | None = None,
        completion: Completion | None = None,
    ) -> None:
        super().__init__(detail)
        self.kind: Kind = kind
        self.retry_after = retry_after
        self.completion = completion
        """What the caller gets if the fault persists. Without one, it gets an error."""

    @property
    def of_endpoint(self) -> bool:
        """Whether it may be a sign of an outage, rather than an answer to this request."""
        return self.kind in ("throttled", "unavailable", "lost")


def classify(error: Exception) -> Fault:
    chain = list(_chain(error))
    status = _status(chain)
    words = " ".join(f"{getattr(e, 'code', '')} {e}"[:2000] for e in chain).lower()
    classes = {kind.__name__ for e in chain for kind in type(e).__mro__}
    kind = _kind(status, words, classes)
    detail = _WRAPPING.sub("", str(error)[:2000]) or explain(error)
    return Fault(
        kind,
        f"HTTP {status}: {detail}" if "HTTPStatusError" in classes else detail,
        retry_after=_retry_after(getattr(error, "litellm_response_headers", None) or {}),
        completion=Completion("", finish="filtered") if kind == "filtered" else None,
    )


def _kind(status: int | None, words: str, classes: set[str]) -> Kind:
    if classes & _NEVER_CONNECTED:
        return "unavailable"
    if "HTTPStatusError" not in classes and _MISCONFIGURED.search(words):
        return "refused"
    if status is None:
        return "lost"
    if status >= 500 or status in (408, 409):
        return "unavailable"
    if status in (400, 403) and _FILTER.search(words):
        return "filtered"
    if status in (401, 402, 403, 404, 405) or _HOPELESS.search(words):
        return "refused"
    return "throttled" if status == 429 else "rejected"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _status(chain: list[BaseException]) -> int | None:
    """The status that came over the wire. litellm makes up 408 and 500 when none did."""
    for error in chain:
        if any(kind.__name__ == "HTTPStatusError" for kind in type(error).__mro__):
            return int(vars(error)["response"].status_code)
    claimed = getattr(chain[0], "status_code", None)
    return claimed if isinstance(claimed, int) and 400 <= claimed < 500 and claimed != 408 else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds either seconds or a date."""
    text = headers.get("retry-after", "")
    try:
        seconds = float(text)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(text).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
