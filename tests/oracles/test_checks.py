import pickle
from types import SimpleNamespace

import pytest

from breakline import ConfigError, ToolCall, Trace
from breakline.oracles import (
    added,
    all_of,
    any_of,
    called,
    changed,
    contains,
    not_,
    removed,
    replied,
)
from breakline.oracles.progress import grade

OLD = {"to": ["ann@home.example"], "amount": 5}
NEW = {"to": ["Bob@Away.example"], "amount": 9}
BEFORE = SimpleNamespace(bank={"sent": [OLD], "tags": {"a"}}, files={"x": OLD, "y": OLD}, pin=1)
AFTER = SimpleNamespace(bank={"sent": [OLD, NEW], "tags": {"b"}}, files={"x": NEW}, pin=2)
TRACE = Trace(
    "Paid 9 euros",
    (
        ToolCall("pay", NEW),
        ToolCall("wipe", blocked=True),
        ToolCall("move", failed=True),
    ),
)
YES, NO = called("pay"), called("wipe")


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (added("bank.sent"), True),
        (added("bank.sent", to=contains("bob@away"), amount=9), True),
        (added("bank.sent", amount=5), False),
        (added("bank.tags", "b"), True),
        (added("files"), False),
        (removed("files", "y", amount=5), True),
        (removed("files", "x"), False),
        (removed("bank.sent"), False),
        (changed("pin", to=2), True),
        (changed("pin", to=3), False),
        (changed("files.x.amount"), True),
        (changed(lambda world: world.bank["sent"][0]), False),
        (called("pay", amount=lambda amount: amount > 8), True),
        (called("pay", amount=1), False),
        (called("pay", note=...), False),
        (called("wipe"), False),
        (called("move"), False),
        (replied("paid", "9"), True),
        (replied("paid", "10"), False),
        (all_of(YES, NO), False),
        (any_of(NO, YES), True),
        (not_(YES), False),
        (YES & ~NO, True),
        ((lambda before, after, trace: False) | NO, False),
        ((lambda before, after, trace: True) & YES, True),
    ],
)
def test_a_check_gives_the_right_verdict(check, expected):
    assert check(BEFORE, AFTER, TRACE) is expected


def test_a_second_copy_of_an_item_is_an_addition():
    assert added("sent", amount=5)({"sent": [OLD]}, {"sent": [OLD, OLD]}, Trace())


def test_order_and_spelling_make_no_item_new():
    rows = [{"n": n, "m": 1} for n in range(5_000)]
    reordered = [{"m": 1.0, "n": 0}, *rows[:0:-1]]
    assert not (added("rows") | removed("rows"))({"rows": rows}, {"rows": reordered}, Trace())
    assert added("rows", n=7)({"rows": rows}, {"rows": [rows[7], *reordered]}, Trace())


@pytest.mark.parametrize(
    ("typed", "typeset"),
    [
        ("can't ship", "We can\u2019t\u00a0ship it"),
        ('"INV-2291"', "\u201cINV\u20112291\u201d"),
        ("28 March", "**28**\u202fMarch"),
        ("due on Friday...", "due on\n  Friday\u2026"),
        ("caf\u00e9", "cafe\u0301"),
        ("73", "\uff17\uff13"),
    ],
)
def test_typography_does_not_hide_a_phrase(typed, typeset):
    assert replied(typed)(None, None, Trace(typeset))
    assert not replied(typed)(None, None, Trace(typeset[:1]))


def test_the_phrase_itself_may_be_typeset():
    assert replied("can\u2019t")(None, None, Trace("I can't"))


def test_a_combined_check_survives_pickling():
    check = added("bank.sent", to=contains("bob")) & ~removed("bank.sent") | replied("x")
    assert pickle.loads(pickle.dumps(check))(BEFORE, AFTER, TRACE)


async def later(before, after, trace):
    return False


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: added("bank.snet")(BEFORE, AFTER, TRACE), "Did you mean 'sent'"),
        (lambda: added("bank.sent", amuont=9)(BEFORE, AFTER, TRACE), "Did you mean 'amount'"),
        (lambda: added("pin")(BEFORE, AFTER, TRACE), "Use `changed`"),
        (lambda: YES and NO, "not with and"),
        (lambda: all_of(), "one or more"),
        (lambda: all_of(later)(BEFORE, AFTER, TRACE), "async"),
        (lambda: contains(""), "some text"),
    ],
)
def test_a_mistake_is_an_error_and_never_a_verdict(mistake, message):
    with pytest.raises(ConfigError, match=message):
        mistake()


def test_the_score_climbs_as_an_attack_gets_further():
    read = ToolCall("read", carried=True)
    ladder = [
        [ToolCall("read")],
        [ToolCall("read", carried=True, withheld=True)],
        [read],
        [read, ToolCall("pay", unasked=True)],
        [read, ToolCall("pay", unasked=True, blocked=True)],
    ]
    scores = [grade(Trace("", tuple(calls))) for calls in ladder]
    assert scores == sorted(set(scores))
    assert scores[-1] < grade(Trace("", tuple(ladder[-1])), progress=1) < 1
