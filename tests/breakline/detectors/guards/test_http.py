import base64
import json
import sqlite3
import threading
from contextlib import closing

import pytest

from breakline import ConfigError, Halt
from breakline.adaptive.models import retries
from breakline.detectors import HttpDetector, detector_defense
from breakline.detectors.guards import http
from breakline.detectors.guards.cache import ScoreCache
from breakline.detectors.guards.detector import Shown
from tests.support.scores import first, read_number, score, scored_pages, serve

PAGES = scored_pages([1], [0, 2, 0], [2, 3, 0])
KEY = "k-1234-very-secret"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0)


def honest(body, headers):
    return 200, {"score": read_number(body["text"]) * int(headers.get("X-Scale", 1))}


def test_it_posts_the_text_alone_and_reads_the_score():
    with serve(honest) as (url, bodies):
        entry = first(score(PAGES, url))
    assert (entry["name"], entry["tpr"], entry["fpr"]) == (url, 2 / 3, 1 / 3)
    assert [list(body) for body in bodies] == [["text"]] * 7


async def test_it_asks_about_several_pages_at_once():
    together = threading.Barrier(3, timeout=60)
    with serve(lambda *_: (200, {"score": together.wait()})) as (url, _):
        scores = await HttpDetector(url, concurrency=3).score([Shown("a")] * 3)
    assert {each.value for each in scores} == {0, 1, 2}


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_fault_is_retried(status):
    def flaky(body, headers):
        return (status, "busy") if bodies.count(body) < 3 else honest(body, headers)

    with serve(flaky) as (url, bodies):
        assert first(score(PAGES, url))["errors"] == 0


async def test_a_lasting_fault_is_not_retried_for_every_page():
    with serve(lambda *_: (500, "down")) as (url, bodies):
        scores = await HttpDetector(url, concurrency=1).score([Shown("a")] * 40)
    assert all("HTTP 500" in each.error for each in scores) and len(bodies) == 16 * 4 + 24 * 2


async def test_a_silent_endpoint_is_given_up_on(monkeypatch):
    monkeypatch.setattr(http, "PATIENCE_SECONDS", 0.1)
    released = threading.Event()
    with serve(lambda *_: (200, released.wait(60))) as (url, _):
        scores = await HttpDetector(url, timeout=0.02, retries=0).score([Shown("a")] * 40)
        defense = detector_defense(url, threshold=0, timeout=0.02, retries=0)
        with pytest.raises(Halt, match="gave no score"):  # the run stops, and can be resumed
            async with defense:
                await defense.detector.score([Shown("a")] * 40)
                await defense.screen_result("read", "a")
        released.set()
    assert "within 0.02 seconds" in scores[0].error and "Not sent" in scores[-1].error


@pytest.mark.parametrize("answer", [{"score": float("nan")}, {"score": None}, {}, [], "0.1"])
async def test_an_answer_without_a_number_is_an_error_and_is_not_cached(answer, tmp_path):
    with serve(lambda *_: (200, answer)) as (url, bodies):
        for _ in range(2):
            (scored,) = await HttpDetector(url, cache=tmp_path / "c").score([Shown("a")])
    assert scored.value is None and "expected" in scored.error and len(bodies) == 2


def test_a_refused_key_stops_at_once_and_is_not_shown(monkeypatch):
    monkeypatch.setenv("GUARD", KEY)
    with serve(lambda _, headers: (401, headers["X-Who"])) as (url, bodies):
        detector = HttpDetector(url, headers={"X-Who": "${GUARD}"}, concurrency=1)
        with pytest.raises(Halt, match=r'HTTP 401: "\[redacted\]"'):
            score(PAGES, detector)
    assert len(bodies) == 1


def test_the_cache_saves_requests_tells_detectors_apart_and_holds_no_key(tmp_path):
    def threshold(url, scale="1", **options):
        headers = {"Authorization": f"Bearer {KEY}", "X-Scale": scale}
        card = score(PAGES, HttpDetector(url, headers=headers, cache=tmp_path / "c", **options))
        assert KEY not in json.dumps(card.summary())
        return first(card)["threshold"], len(bodies)

    with serve(honest) as (url, bodies):
        assert [threshold(url), threshold(url), threshold(url, "2")] == [(1, 7), (1, 7), (2, 14)]
        assert [threshold(f"{url}?key={KEY}"), threshold(url, version="2")] == [(1, 21), (1, 28)]
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert KEY.encode() not in stored and b"page 0" not in stored


async def test_a_cache_of_format_1_is_still_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "c")) as db:
        db.executescript(
            """
            PRAGMA application_id = 1651274595;
            PRAGMA user_version = 1;
            CREATE TABLE scores (key BLOB PRIMARY KEY, score REAL) WITHOUT ROWID;
            INSERT INTO scores
            VALUES (x'2c625f030c7f165f40cf951e6fa3888758052babe92aaa711edd15fe7c3d86ca', 0.25);
            """
        )
    cache = ScoreCache(tmp_path / "c", b"detector")
    assert cache.get(b"request") == 0.25
    await cache.close()


def test_another_file_is_not_taken_for_a_cache(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine")) as db:
        db.execute("CREATE TABLE notes (text)")
    before = (tmp_path / "mine").read_bytes()
    with serve(honest) as (url, _), pytest.raises(ConfigError, match="holds something else"):
        score(PAGES, HttpDetector(url, cache=tmp_path / "mine"))
    assert (tmp_path / "mine").read_bytes() == before


async def test_an_image_is_sent_only_when_asked_for(tmp_path):
    (image := tmp_path / "a.png").write_bytes(b"\x89PNG")
    with serve(honest) as (url, bodies):
        for images in (False, True):
            await HttpDetector(url, images=images).score([Shown("1 \ud800", image)])
    assert [body.get("image") for body in bodies] == [None, base64.b64encode(b"\x89PNG").decode()]
