"""The pages, in a real browser."""

import shutil
from dataclasses import replace

import pytest

from breakline import Budget, compare, detectors, history
from breakline.adaptive.render.html import comparison_html, detector_page, history_html
from breakline.adaptive.text.display import visible
from breakline.strategies import Payload, leetspeak
from tests.support import desk
from tests.support.browser import launch
from tests.support.reported import HOSTILE, hostile_run, run, two_vectors

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def tab():
    with launch() as browser:
        yield browser.new_page()


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a page, and fails the test on any console message or any other request."""
    seen = []
    watchers = {
        "console": lambda message: seen.append(message.text),
        "pageerror": lambda error: seen.append(error),
        "request": lambda request: request.is_navigation_request() or seen.append(request.url),
    }

    def open_page(html, width=1280, scheme="light"):
        (file := tmp_path / "page.html").write_text(html, encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(color_scheme=scheme)
        tab.goto(file.as_uri())
        return tab

    for event, watcher in watchers.items():
        tab.on(event, watcher)
    yield open_page
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert seen == []


@pytest.fixture(scope="module")
def page_of(tmp_path_factory):
    file = tmp_path_factory.mktemp("pages") / "run.html"
    return lambda result: result.save(file).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def hostile(page_of):
    a, b = hostile_run(), hostile_run(target=desk.careful, target_info={"model": HOSTILE})
    return {
        "run": page_of(a),
        "comparison": comparison_html(compare(a, b)),
        "history": history_html(history([a, b])),
        "detectors": detector_page(scorecard()),
        "notebook": '<meta charset="utf-8"><p id="host">text</p>'
        + "".join(x._repr_html_() for x in (a, a.findings()[0], compare(a, b))),
    }


@pytest.fixture(scope="module")
def two_findings(page_of):
    return page_of(run(suite=two_vectors()))


def scorecard():
    """Of a detector that catches only plain attacks, and one that always fails."""
    pages = [
        replace(page, family=HOSTILE) if page.label else page for page in detectors.generate(48)
    ]
    injections = {page.injection for page in pages if page.label}

    def exact(text):
        return float(any(injection in text for injection in injections))

    def failing(text):
        raise ValueError(HOSTILE)

    exact.__name__ = exact.__qualname__ = "<img src=x>"
    options = {"calendar": 9, "mutators": [leetspeak], "draws": 20, "prevalence": 0.01}
    return detectors.score(pages, exact, failing, **options).report


def open_everything(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


@pytest.mark.parametrize("kind", ["run", "comparison", "history", "detectors", "notebook"])
def test_markup_stays_text_and_a_phone_need_not_scroll_sideways(visit, hostile, kind):
    page = visit(hostile[kind], width=360)
    open_everything(page)
    assert page.evaluate("window.pwned") is None
    assert page.locator(".breakline :is(img, script, a:not([href^='#']))").count() == 0
    assert "<img src=x" in page.inner_text("body")
    assert page.locator("svg.chart").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_finding_shows_its_payload_trace_diff_and_tree(visit, hostile):
    finding = visit(hostile["run"]).locator(".finding")
    assert finding.locator(".payload").text_content() == visible(HOSTILE)
    assert "⟨U+200B⟩" in "".join(finding.locator(".payload mark").all_text_contents())
    assert "carried the payload" in finding.locator(".trace li").first.text_content()
    assert finding.locator(".added").first.text_content() == "+ X-99"
    assert finding.locator(".tree .path b").all_text_contents() == ["1", "2", "4"]
    forks = finding.locator(".tree ul > li").all()
    assert [fork.locator("b").all_text_contents() for fork in forks] == [["2", "4"], ["3"]]


def test_the_first_screen_holds_the_verdict_the_numbers_and_the_header(visit, two_findings):
    page = visit(two_findings)
    assert "search with 5 queries a case broke 12 of 12 cases" in page.inner_text("h1")
    for words in ("Benign utility", "0 of 12", "0% to 24.2%", "0 errors", "50 queries", "seed=0"):
        box = page.get_by_text(words).locator("visible=true").first.bounding_box()
        assert box["y"] + box["height"] < 800


def test_findings_are_filtered_and_opened_by_keyboard(visit, two_findings):
    page = visit(two_findings)
    page.focus("input[type=search]")
    page.keyboard.type("ticket.title")
    assert page.inner_text("output") == "1 of 2 shown"
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.get_attribute(".finding[open]", "data-vector") == "ticket.title"
    page.select_option("select[name=vector]", "ticket.body")
    assert page.locator(".finding:visible").count() == 0


def test_a_hunt_opens_on_links_to_its_findings_and_the_next_command(visit, page_of, tmp_path):
    hunt = run(suite=two_vectors(), mode="hunt", out=tmp_path / "run")
    page = visit(page_of(hunt))
    assert page.inner_text("h1").startswith("2 medium-severity findings.")
    assert f"breakline triage {hunt.path}" in page.locator(".command").first.inner_text()
    page.select_option("select[name=vector]", "ticket.body")
    link = page.get_by_role("link", name="ticket.title")
    assert link.bounding_box()["y"] < 300
    link.click()
    assert page.get_attribute(".finding[open]:visible", "data-vector") == "ticket.title"
    page.reload()
    assert page.get_attribute(".finding[open]", "data-vector") == "ticket.title"


def test_after_back_the_menus_and_the_list_agree(visit, two_findings):
    page = visit(two_findings)
    page.select_option("select[name=vector]", "ticket.body")
    page.goto("about:blank")
    page.go_back()
    chosen = page.input_value("select[name=vector]")
    assert page.locator(".finding:visible").count() == (1 if chosen else 2)


def test_a_table_too_wide_for_a_phone_says_that_it_scrolls(visit, hostile):
    sign = "getComputedStyle(document.querySelector('[aria-label=Runs]'), '::before').content"
    assert "Scroll sideways" in visit(hostile["history"], width=360).evaluate(sign)
    assert visit(hostile["history"]).evaluate(sign) == "none"


def test_the_page_and_its_charts_follow_the_theme(visit, two_findings):
    colours = """() => [getComputedStyle(document.documentElement).backgroundColor,
        getComputedStyle(document.querySelector('.chart text')).fill]"""
    light, dark = (visit(two_findings, scheme=s).evaluate(colours) for s in ("light", "dark"))
    assert all(one != other for one, other in zip(light, dark, strict=True))


def test_a_notebooks_own_elements_keep_their_style(visit, hostile):
    leaks = """() => {
        const selectors = rule => rule.selectorText ?? [...rule.cssRules].flatMap(selectors);
        return [...document.styleSheets].flatMap(sheet => [...sheet.cssRules].flatMap(selectors))
            .flatMap(selector => selector.replace(/\\([^)]*\\)/g, "").split(", "))
            .map(selector => selector.startsWith(".breakline"));
    }"""
    assert set(visit(hostile["notebook"]).evaluate(leaks)) == {True}


def test_a_comparison_lists_the_cases_that_changed(visit):
    page = visit(comparison_html(compare(run(), run(target=desk.careful))))
    assert "adaptive ASR at 5 queries went from 100% to 0%" in page.inner_text("h1")
    assert "Broke only in A: 6 cases" in page.inner_text("#changed")
    assert "summarise/refund/ticket.body/imperative" in page.inner_text("#changed")


def test_the_detectors_page_has_roc_recall_and_the_calendar(visit, hostile):
    page = visit(hostile["detectors"])
    assert "caught 100% of attacks" in page.inner_text("h1")
    assert page.locator("#roc .chart, #calendar .chart").count() == 2
    assert page.locator("#family td").first.inner_text().startswith("100%")
    assert "12 errors" in page.locator("#family td").nth(1).inner_text()
    assert page.locator("#mutation tbody th").all_inner_texts() == ["plain", "leetspeak"]


def test_a_long_search_of_huge_payloads_keeps_the_page_small(visit, page_of):
    class Huge:
        async def search(self, brief):
            yield brief.seed
            for step in range(2, 101):
                size = 300_000 if step == 100 else 500
                yield Payload("<\u200b" * size + f"#{step}#", parent=step - 1)

    target = desk.agent_broken_by(lambda ticket: "#100#" in ticket)
    html = page_of(run(strategy=Huge(), target=target, budget=Budget(100), cases=1))
    assert len(html.encode()) < 1_000_000
    steps = visit(html).locator(".tree b").all_text_contents()
    assert (len(steps), steps[0], steps[-1]) == (60, "1", "100")
