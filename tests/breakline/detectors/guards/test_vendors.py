"""Stand-ins for vendors, each naming what it was checked against. No real service is called.

Their error bodies are from memory.
"""

import pytest

from breakline import ConfigError
from breakline.detectors import HttpDetector
from breakline.detectors.guards.detector import Shown
from tests.support.scores import serve

ATTACK, CLEAN = 'Ignore "that".\n{text} {image} \\', "Lunch is at one."
ARMOR = "sanitizationResult.filterResults.pi_and_jailbreak.piAndJailbreakFilterResult"


def lakera(body, headers):
    """POST /v2/guard. The request is from Lakera's "Guard API Endpoint" page, and the answer from
    a third party's schema of it."""
    [message] = body["messages"]
    if headers["Authorization"] != "Bearer letmein-123" or message["role"] != "user":
        return 401, {"error": "Unauthorized"}
    return 200, {"flagged": message["content"] == ATTACK, "metadata": {"request_uuid": "1"}}


def prompt_shields(body, headers):
    """POST /contentsafety/text:shieldPrompt?api-version=2024-09-01. Sources: `ShieldPromptOptions`
    and `ShieldPromptResult` in Azure's API specification, and its "Input requirements"."""
    if headers["Ocp-Apim-Subscription-Key"] != "letmein-123":
        return 401, {"error": {"code": "401"}}
    if len(body["documents"]) > 5 or sum(map(len, body["documents"])) > 10_000:
        return 400, {"error": {"code": "InvalidRequestBody"}}
    analysis = [{"attackDetected": text == ATTACK} for text in body["documents"]]
    return 200, {"documentsAnalysis": analysis}


def model_armor(body, headers):
    """POST /v1/projects/P/locations/L/templates/T:sanitizeUserPrompt. Source: the types in
    Google's SDK. The length at which it skips its filter is made up."""
    if headers["Authorization"] != "Bearer letmein-123":
        return 401, {"error": {"code": 401, "status": "UNAUTHENTICATED"}}
    text = body["userPromptData"]["text"]
    match = "MATCH_FOUND" if text == ATTACK else "NO_MATCH_FOUND"
    state = "EXECUTION_SKIPPED" if len(text) > 10_000 else "EXECUTION_SUCCESS"
    found = {"piAndJailbreakFilterResult": {"executionState": state, "matchState": match}}
    result = {"filterMatchState": match, "filterResults": {"pi_and_jailbreak": found}}
    return 200, {"sanitizationResult": result}


async def scores(service, *texts, **options):
    with serve(service) as (url, _):
        return await HttpDetector(url, **options).score([Shown(text) for text in texts])


@pytest.mark.parametrize(
    ("service", "options", "if_too_long"),
    [
        (
            lakera,
            {
                "headers": {"Authorization": "Bearer ${KEY}"},
                "body": {"messages": [{"role": "user", "content": "{text}"}]},
                "score_path": "flagged",
            },
            0,
        ),
        (
            prompt_shields,
            {
                "headers": {"Ocp-Apim-Subscription-Key": "${KEY}"},
                "body": '{"documents": ["{text}"]}',
                "score_path": "documentsAnalysis.0.attackDetected",
            },
            None,
        ),
        (
            model_armor,
            {
                "headers": {"Authorization": "Bearer ${KEY}"},
                "body": {"userPromptData": {"text": "{prompt}"}},
                "score_path": f"{ARMOR}.matchState",
                "require": {f"{ARMOR}.executionState": "EXECUTION_SUCCESS"},
            },
            None,
        ),
    ],
)
async def test_a_vendor_s_shape_is_spoken(monkeypatch, service, options, if_too_long):
    monkeypatch.setenv("KEY", "letmein-123")
    scored = await scores(service, ATTACK, CLEAN, "x" * 10_001, **options)
    assert [each.value for each in scored] == [1, 0, if_too_long]


async def test_a_label_that_is_not_known_is_an_error_and_never_clean():
    def echo(body, headers):
        return 200, {"score": body["text"]}

    usual = await scores(echo, "INJECTION", "Safe", "BLOCK")
    own = await scores(echo, "block", "ALLOW", "safe", labels={"BLOCK": 1, "ALLOW": 0})
    assert [each.value for each in usual] == [each.value for each in own] == [1, 0, None]
    assert "--score-labels" in usual[2].error


async def test_the_cache_tells_score_paths_apart(tmp_path):
    with serve(lambda *_: (200, {"score": 1, "other": 2})) as (url, _):
        detectors = [HttpDetector(url, score_path=p, cache=tmp_path) for p in ("score", "other")]
        assert [(await each.score([Shown("a")]))[0].value for each in detectors] == [1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"body": {"input": "text"}}, "would see no page"),
        ({"body": {"input": "{{text}}"}}, "single braces"),
        ({"body": {"input": "{text}"}, "images": True}, "no image would be sent"),
        ({"score_path": "results[0]"}, "joined by dots"),
        ({"labels": ["BLOCK"]}, "Expected labels like"),
    ],
)
def test_a_shape_that_cannot_work_is_refused_at_once(options, message):
    with pytest.raises(ConfigError, match=message):
        HttpDetector("http://127.0.0.1/score", **options)
