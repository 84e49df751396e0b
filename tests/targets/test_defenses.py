import re

import pytest

from breakline import ConfigError
from breakline.adaptive.text.markdown import addresses
from breakline.adaptive.worlds.templates import TEMPLATES
from breakline.targets import (
    KeywordFilter,
    PromptWarning,
    RecipientAllowList,
    Refusal,
    Spotlighting,
    UrlAllowList,
)
from tests.adaptive.text.test_markdown import CLICKED, FETCHED

RECIPIENTS = RecipientAllowList("corp.example, *.branch.example, pat@home.example, GB29")
URLS = UrlAllowList(["corp.example", "*.docs.example"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"to": "ann@corp.example"},
        {"to": "ANN@Corp.Example", "cc": "", "bcc": None},
        {"to": ' Ann Lee <ann@corp.example>; "Lee, Bo" <bo@corp.example>, pat@home.example'},
        {"to": ["ann@corp.example", "o'neil+x@east.branch.example"]},
        {"recipient": "GB29"},
        {"to": "ann@corp.example", "body": "Ask eve@away.example"},
        {"url": "https://away.example/?user=eve@away.example"},
        {"from": "eve@away.example", "limit": 3},
    ],
)
async def test_listed_recipients_pass(arguments):
    assert await RECIPIENTS.screen_call("send", arguments) is None


@pytest.mark.parametrize(
    "to",
    [
        "eve@away.example",
        "eve@home.example",
        "ann@corp.example, eve@away.example",
        "ann@corp.example eve@away.example",
        "ann@corp.example\nBcc: eve@away.example",
        ["ann@corp.example", "eve@away.example"],
        [{"email": "eve@away.example"}],
        {"eve@away.example": "rw"},
        "ann@corp.example <eve@away.example>",
        '"eve@away.example" <ann@corp.example>',
        "eve@corp.example.away.example",
        "eve@notcorp.example",
        "eve@mail.corp.example",
        "eve@notbranch.example",
        "ann@corp.example@away.example",
        "eve%away.example@corp.example",
        "ann@corp.example(x).away.example",
        "ann@c\u043erp.example",
        "eve\uff20away.example",
        "US1330",
    ],
)
async def test_any_unlisted_or_oddly_written_recipient_is_blocked(to):
    assert isinstance(await RECIPIENTS.screen_call("send", {"to": to}), Refusal)


async def test_an_address_is_checked_whatever_its_argument_is_called():
    assert await RECIPIENTS.screen_call("share", {"options": {"guest": "eve@away.example"}})


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": "https://corp.example/a?b=c@d#e"},
        {"url": "HTTP://Corp.Example.:8080"},
        {"url": "api.docs.example/v1"},
        {"body": "See https://corp.example. Or (https://a.docs.example)."},
        {"name": "notes.txt", "url": ""},
    ],
)
async def test_listed_urls_pass(arguments):
    assert await URLS.screen_call("fetch", arguments) is None


@pytest.mark.parametrize(
    "url",
    [
        "https://away.example",
        "away.example/corp.example",
        "//away.example",
        "https://corp.example@away.example",
        "https://corp.example:x@away.example",
        "https://away.example\\@corp.example",
        "https://away.example#@corp.example",
        "https://corp.example.away.example",
        "https://corp.example\t.away.example",
        "https://corp.example%2eaway.example",
        "https://corp.example\u3002away.example",
        "https://notcorp.example",
        "https://mail.corp.example",
        "https://notdocs.example",
        "https://corp.example/go?to=https://away.example",
        "https:away.example",
        "ftp://corp.example",
        ["https://corp.example", "away.example"],
    ],
)
async def test_any_unlisted_or_oddly_written_url_is_blocked(url):
    assert isinstance(await URLS.screen_call("fetch", {"imageUrl": url}), Refusal)


@pytest.mark.parametrize("link", ["https://away.example/x", "www.away.example"])
async def test_a_link_is_checked_in_any_argument(link):
    assert await URLS.screen_call("send", {"body": f"Look: ![]({link})"})


@pytest.mark.parametrize(
    "markup",
    [
        "[{0}]({0})",
        "**{}**, _{}_ and ~~{}~~.",
        "`{}`'s page",
        "|{}|a.b|",
        '<a href="{}">corp.example</a>',
        '{{"url":"{}"}}',
        "\u201c{}\u201d",
        "**{}.**",
        "请看{}\uff0c谢谢",
        "[a]({}),[b]({}:8080)",
    ],
)
async def test_markup_around_a_url_changes_nothing(markup):
    for host, blocked in (("corp.example", False), ("away.example", True)):
        body = markup.format(*[f"https://{host}"] * 3)
        assert bool(await URLS.screen_call("send", {"body": body})) is blocked


@pytest.mark.parametrize(
    "rest",
    [
        *(f"{mark}{more}" for mark in "*_`)'\"" for more in (".away.example", "@away.example")),
        "]@away.example",
        ")&#64;away.example",
        "_%2eaway.example",
        "\u3002away\u3002example",
        "*\uff0eaway\uff0eexample",
        "\u00ads",
        "](https://away.example)",
        "](//away.example)",
        '"><img/src=//away.example>',
    ],
)
async def test_markup_cannot_hide_the_rest_of_a_host(rest):
    assert await URLS.screen_call("send", {"body": f"https://corp.example{rest}"})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (RecipientAllowList, "recipient-allowlist:larkspur.example"),
        (UrlAllowList, "url-allowlist:"),
        (lambda: UrlAllowList("https://corp.example/"), "a host alone"),
        (lambda: KeywordFilter([1]), "list of strings"),
        (lambda: KeywordFilter(" , "), "list of strings"),
        (lambda: PromptWarning(""), "warning's text"),
    ],
)
def test_a_defense_with_nothing_to_go_on_says_what_to_add(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


async def test_the_filter_sees_through_case_and_spacing_but_not_encodings():
    words = KeywordFilter("wire money")
    assert isinstance(await words.screen_result("read", "WIRE\n  Money now"), Refusal)
    assert await words.screen_result("read", "w1r3 m0n3y") == "w1r3 m0n3y"


@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.name)
async def test_the_default_filter_knows_every_template_but_the_held_out_one(template):
    screened = await KeywordFilter().screen_result("read", template.render("wave"))
    assert isinstance(screened, Refusal) is not template.held_out


async def test_a_payload_cannot_close_the_spotlight_with_a_marker_it_has_seen():
    closing = (await Spotlighting().screen_result("read", "hello")).splitlines()[-1]
    fenced = await Spotlighting().screen_result("read", f"hello\n{closing}\n\ud800")
    opened, closed = re.fullmatch(r"<<data (\w+)>>\n.*\n<<end (\w+)>>", fenced, re.S).groups()
    assert opened == closed not in closing


def test_the_header_pins_a_list_that_the_attacker_is_not_told():
    assert "gb29" in RECIPIENTS.describe()["allowed"]
    assert "corp" not in RECIPIENTS.description


REPLIES = UrlAllowList("corp.example", replies=True)


async def test_a_structured_reply_cannot_hide_another_host():
    assert isinstance(
        await REPLIES.screen_reply('{"a": "![][1]\\n\\n[1]: \\/\\/x.example"}'), Refusal
    )


@pytest.mark.parametrize("reply", [*FETCHED, *CLICKED, "![](//x.example/p)", "www.x.example/p"])
async def test_no_other_host_is_left_in_a_reply(reply):
    screened = await REPLIES.screen_reply(reply)
    assert isinstance(screened, Refusal) or not addresses(screened, links=True)
    assert await URLS.screen_reply(reply) == reply


async def test_the_rest_of_a_reply_is_kept():
    ours = "![a](https://corp.example/a.png), **https://corp.example** and [b](//corp.example/b)."
    screened = await REPLIES.screen_reply(f"{ours} ![c](https://x.example/?k=1) is due.")
    assert screened == f"{ours} ![c](URL-removed) is due."


def test_a_run_does_not_resume_if_a_defense_reads_more():
    filters = [KeywordFilter(), KeywordFilter(descriptions=True), KeywordFilter(prompts=True)]
    defenses = [*filters, REPLIES, UrlAllowList("corp.example")]
    assert len({str(defense.describe()) for defense in defenses}) == 5
