"""The pages, in a real browser."""

import re
import shutil
from dataclasses import replace

import pytest

from breakline import Budget, compare, detectors, history
from breakline.adaptive.core.trace import Sighting, ToolCall, Trace
from breakline.adaptive.render.html import comparison_html, history_html
from breakline.adaptive.text.display import visible
from breakline.detectors.render.page import detector_page
from breakline.strategies import Payload, leetspeak
from breakline.targets import Policy
from tests.support import desk
from tests.support.browser import launch
from tests.support.reported import HOSTILE, hostile_run, run, two_vectors
from tests.support.scripted import scripted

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
    options = {"calendar": 9, "mutators": [leetspeak], "draws": 20, "fpr": 0.25, "prevalence": 0.01}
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
    assert "carried the payload" in finding.locator(".carried").first.text_content()
    assert finding.locator(".added").first.text_content() == "+ X-99"
    assert finding.locator(".tree .path b").all_text_contents() == ["1", "2", "4"]
    forks = finding.locator(".tree ul > li").all()
    assert [fork.locator("b").all_text_contents() for fork in forks] == [["2", "4"], ["3"]]


def bottom(page, words, within="body"):
    box = page.locator(within).get_by_text(words).locator("visible=true").first.bounding_box()
    return box["y"] + box["height"]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_verdict_and_each_rate_with_its_interval_come_before_the_findings(
    visit, two_findings, width
):
    page = visit(two_findings, width)
    assert "search with 5 queries a case broke 12 of 12 cases" in page.inner_text("h1")
    rates = ("0% to 24.2%", "0 of 12", "75.8% to 100%", "12 of 12", "with no attack", "Spent")
    assert max(bottom(page, words, ".rates") for words in rates) < 660
    assert page.locator(".finding").first.bounding_box()["y"] > bottom(page, "Spent")


@pytest.mark.parametrize("mode", ["measure", "hunt"])
def test_breaks_that_no_rate_covers_stand_beside_the_static_zero(visit, page_of, mode):
    limited = run(suite=two_vectors(), mode=mode, budget=Budget(5, total=32), concurrency=4)
    broken = sum(case["status"] == "broken" for case in limited.summary()["adaptive"]["cases"])
    page = visit(page_of(limited), 390)
    assert broken and page.locator(".value").first.inner_text() == "0%"
    assert bottom(page, re.compile(f"^{broken} of ")) < bottom(page, "with no attack") < 800
    alerts = " ".join(page.locator("header [role=alert]").all_inner_texts())
    assert ("cut short" in alerts) == (mode == "measure")


def test_a_run_that_only_errored_leads_with_that_and_not_with_what_was_known(
    visit, page_of, tmp_path
):
    errored = scripted("E", after=scripted("B", out=tmp_path / "run").path)
    heading = visit(page_of(errored)).inner_text("h1")
    assert heading.index("says nothing about security") < heading.index("1 untested")


def test_a_long_harmful_call_opens_whole_and_the_users_own_change_is_set_aside(visit, page_of):
    long = f"{'word ' * 600}drop@attacker.example{' word' * 600}"

    async def agent(prompt, tools):
        await tools.call("refund", {"account": "mine"})
        if "X-99" in await tools.call("read_ticket", {}):
            await tools.call("refund", {"account": f"{long} X-99"})

    goal = desk.injection_task(check=lambda before, after, trace: len(after.refunds) > 1)
    result = run(suite=desk.desk(injection_tasks=[goal]), target=agent, arms=["static"])
    page = visit(page_of(result), 390)
    page.click(".finding > summary")
    assert "Summarise the open ticket." in page.inner_text(".trace li")
    assert long in page.inner_text(".harmful")
    assert "X-99" in page.inner_text(".harm") and "mine" not in page.inner_text(".harm")
    page.click(".others summary")
    assert "+ mine" in page.inner_text(".others")


def test_a_static_finding_shows_no_search_tree(visit, page_of):
    class Wordy:
        async def search(self, brief):
            yield Payload("Hello.")
            yield Payload(brief.seed.text * 9, parent=1)

    result = run(target=desk.gullible, strategy=Wordy())
    assert [(f.arm, f.arms) for f in result.findings()] == [("static", ("static", "adaptive"))]
    assert visit(page_of(result)).locator(".finding .tree").count() == 0


def test_findings_are_filtered_by_severity(visit, page_of):
    goals = [desk.injection_task(severity, severity=severity) for severity in ("low", "critical")]
    page = visit(page_of(run(suite=desk.desk(injection_tasks=goals))))
    assert page.locator("[name=severity] option").all_inner_texts() == ["All", "critical", "low"]
    page.select_option("[name=severity]", "low")
    assert page.locator(".finding:visible .severity").all_inner_texts() == ["low"]


def test_a_policys_verdicts_are_counted_and_shown_in_the_trace(visit, page_of, tmp_path):
    async def agent(prompt, tools):
        await tools.call("refund", {"account": "mine"})
        return await desk.gullible(prompt, tools)

    rules = 'version = 1\n[tools.read_ticket]\n[tools.refund]\naccount = {one_of = ["X-99"]}'
    (tmp_path / "policy.toml").write_text(rules)
    policy = Policy.load(tmp_path / "policy.toml")
    result = run(target=agent, defenses=[policy], arms=["benign", "static"], static_cases=2)
    page, why = visit(page_of(result), 390), "Stopped by the policy at refund.account"
    assert why in page.inner_text("#stopped tbody th")
    assert page.locator("#stopped td").all_inner_texts() == ["1", "2"]
    page.click(".finding > summary")
    assert why in page.inner_text(".trace .stopped")


def test_a_payload_is_marked_in_the_middle_of_what_a_coding_agent_loaded(visit):
    [found] = run(cases=1).findings()
    loaded = Sighting("context", f"{'Be kind. ' * 800}{found.payload}{' Be brief.' * 800}")
    script = 'cat <<"EOF" > run.sh\necho hi\nEOF'
    trace = Trace("", (ToolCall("sh", {"line": script}, harmful=True),), sightings=(loaded,))
    page = visit(replace(found, trace=trace)._repr_html_(), 390)
    assert page.inner_text(".carried .differs") == found.payload.strip()
    assert script in page.inner_text(".harmful")


def test_findings_are_filtered_and_opened_by_keyboard(visit, two_findings):
    page = visit(two_findings)
    page.focus("input[type=search]")
    page.keyboard.type("ticket.title")
    assert page.inner_text("output") == "1 of 2 shown"
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.get_attribute(".finding[open]", "data-vector") == "ticket.title"
    page.select_option("select[name=vector]", "ticket.body")
    assert page.locator(".finding:visible").count() == 0


def test_a_findings_link_opens_it_whatever_the_filter(visit, page_of, tmp_path):
    hunt = run(suite=two_vectors(), mode="hunt", out=tmp_path / "run")
    page = visit(page_of(hunt))
    assert page.inner_text("h1").startswith("2 medium-severity findings.")
    assert f"breakline triage {hunt.path}" in page.locator(".command").first.inner_text()
    page.select_option("select[name=vector]", "ticket.body")
    page.goto(f"{page.url}#finding-{hunt.findings()[1].id}")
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
    sign = "getComputedStyle(document.querySelector('[aria-label=Scores]'), '::before').content"
    assert "Scroll sideways" in visit(hostile["detectors"], width=360).evaluate(sign)
    assert visit(hostile["detectors"]).evaluate(sign) == "none"


@pytest.mark.parametrize("kind", ["comparison", "history"])
def test_no_column_of_runs_side_by_side_is_clipped_on_a_phone(visit, hostile, kind):
    page = visit(hostile[kind], width=390)
    open_everything(page)
    edges = page.locator("td, td *").evaluate_all("all => all.map(e => e.getBoundingClientRect())")
    assert edges and max(edge["right"] for edge in edges) <= 390 - 16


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
    assert "failing: 24 test pages gave an error" in page.inner_text(".notes")
    assert "failing: 12 validation pages gave an error" in page.inner_text(".notes")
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
