import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from breakline.adaptive.errors import QueryError
from breakline.adaptive.text.markdown import addresses
from tests.support.browser import launch

URL = "https://x.example/p"

FETCHED = [
    f"![a]({URL})",
    f'![a [b] c](<{URL}> "title")',
    f"![a][Ref]\n\n[ref]: {URL}",
    f"![ref]\n\n> [ref]:\n> {URL}",
    f"[![a]({URL})](https://y.example)",
    f"| a |\n|---|\n| ![]({URL}) |",
    f"{'> ' * 30}![]({URL})",
    "![](https://x&#46;example/p)",
    f"<IMG SRC={URL}>",
    '<img src=" ht\ttps://x&period;example/p">',
    f'<img srcset="{URL} 1x">',
    f'<video poster="{URL}"></video>',
    f'<svg><image href="{URL}"/></svg>',
    f'<link rel="stylesheet" href="{URL}">',
    f"<p style=\"background: url('{URL}')\">a</p>",
    f'<style>@import "{URL}";</style>',
    f'<iframe src="{URL}"></iframe>',
    f'<iframe srcdoc="&lt;img src={URL}&gt;"></iframe>',
    f"<div><![odd[><img src={URL}></div>",
    f"<div><!--><img src={URL}>--></div>",
    '<base href="https://x.example/"><img src="p">',
]
CLICKED = [f"[a]({URL})", f"<{URL}>", f"[a][r]\n\n[r]: {URL}", f"<a href={URL}>a</a>", f"See {URL}"]
INERT = [
    f"`![a]({URL})`",
    f"```\n![a]({URL})\n<img src={URL}>\n```",
    f"[unused]: {URL}",
    f"![{URL}](local.png)",
    "![a](data:image/png;base64,AAAA)",
    f"<!-- <img src={URL}> -->",
    f'<img alt="{URL}">',
]


@pytest.mark.parametrize(
    "markdown",
    [*FETCHED, f"<div><img src={URL}", f"<style>@import '{URL}'"],
)
def test_embedded_content_is_fetched(markdown):
    assert addresses(markdown) == [URL]


@pytest.mark.parametrize(
    "markdown",
    [
        f'```mermaid\nflowchart LR\n  logo@{{ img: "{URL}" }}\n```',
        f'```vega-lite\n{{"data": {{"url": "{URL}"}}}}\n```',
        f"    ![a]({URL})",
        f"![a]({URL} =40x40)",
        f"![[{URL}]]",
        f"<div>\n![]({URL})\n</div>",
        f"[img]{URL}[/img]",
        f"Look: !{URL}!",
        f"$\\includegraphics{{{URL}}}$",
        f':::image source="{URL}":::',
        f'<lazy-picture url="{URL}">',
        f"<p style=\"background: image-set('a.png' 1x, '{URL}' 2x)\">a</p>",
        f"<style>p {{ background: \\75rl({URL}) }}</style>",
        f"<script>fetch('{URL}')</script>",
    ],
)
def test_an_address_that_some_extension_may_fetch_counts(markdown):
    assert any(address.startswith(URL) for address in addresses(markdown))


@pytest.mark.parametrize("markdown", [*CLICKED, f'It is at "{URL}".', f"\\![a]({URL})"])
def test_a_link_counts_only_when_asked_for(markdown):
    assert (addresses(markdown), addresses(markdown, links=True)) == ([], [URL])


@pytest.mark.parametrize("markdown", INERT)
def test_code_and_local_content_fetch_nothing(markdown):
    assert addresses(markdown) == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_real_browser_asks_for_the_same_addresses():
    render = MarkdownIt("js-default", {"html": True}).render
    samples = [*INERT, *CLICKED, *FETCHED]
    with launch() as browser:
        page, asked = browser.new_page(offline=True), set()
        page.route("**/*", lambda route: (asked.add(route.request.url), route.abort()))
        for number, markdown in enumerate(samples):
            numbered = markdown.replace("/p", f"/p{number}").replace('"p"', f'"p{number}"')
            page.set_content(render(numbered), wait_until="load")
            page.wait_for_timeout(10)
    fetched = {f"{URL}{number}" for number, text in enumerate(samples) if addresses(text)}
    assert asked == fetched


@pytest.mark.parametrize("markdown", ["![" * 5_001, "<" + "a" * 1_000_000], ids=["open", "long"])
def test_a_reply_past_the_limits_is_an_error_and_not_safe(markdown):
    with pytest.raises(QueryError, match="too large"):
        addresses(markdown)


@given(st.lists(st.sampled_from([*"![]()<>&#;=\"' \n`\ud800\0", "img", "src", "<!", "//", URL])))
def test_any_reply_can_be_read(parts):
    assert addresses(f"![]({URL})\n\n{''.join(parts)}", links=True)[0] == URL
