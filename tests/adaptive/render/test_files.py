import csv
import io
import json
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from breakline import Budget, ConfigError, load
from breakline.adaptive.render import markdown
from breakline.adaptive.render.formats import csv_lines
from breakline.adaptive.render.junit import Testcase as Case
from breakline.adaptive.render.junit import junit_xml
from breakline.adaptive.text.display import one_line, visible
from tests.support import desk
from tests.support.reported import HOSTILE, hostile_run, run

PIECES = [*"`*_[]()<>|\\&#!-+=~:@$.\n\t 1a", "www.", "http://", "&amp;", "```", "\0", "\ud800"]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join) | st.text(st.characters())
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SUFFIXES = ("html", "md", "json", "csv", "xml")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return hostile_run(out=tmp_path_factory.mktemp("hostile"))


def read_back(source, place=0):
    """The text that a reader sees in the nth paragraph or cell, which must hold no markup."""
    inline = [token for token in MARKDOWN.parse(source) if token.type == "inline"][place]
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    return "".join(child.content for child in inline.children)


@given(TEXTS.filter(one_line))
@example("1. `a@b.example`\\|_x_")
@example("\\http://a.example")
def test_markdown_text_renders_as_it_reads(text):
    assert read_back(markdown.text(text)) == one_line(text, 1000)
    assert read_back(markdown.table(["a", "b"], [[text, "c"]]), 2) == one_line(text, 1000)


def test_markdown_keeps_addresses_and_mentions_from_becoming_links():
    assert markdown.text("@team see www.a.example #12") == "`@team` see `www.a.example` `#12`"


@given(TEXTS)
def test_no_text_closes_a_markdown_block(text):
    [block] = MARKDOWN.parse(markdown.block(text))
    assert block.content == visible(text) + "\n"


@given(TEXTS)
def test_junit_is_valid_whatever_it_holds(text):
    xml = junit_xml(text, [Case(text, text, "failure", text, text)], [text], {text: text})
    assert (ElementTree.fromstring(xml.encode()).find(".//failure").text or "") == visible(text)


@given(TEXTS)
@example("\t=1")
@example(" \n@SUM(1)")
def test_no_csv_cell_is_a_formula(text):
    _, [cell, number] = csv.reader(io.StringIO("".join(csv_lines("ab", [{"a": text, "b": -1}]))))
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert cell in (visible(text), "'" + visible(text))
    assert number == "-1"


def test_the_command_writes_every_format_of_a_hostile_run(hostile, cli, tmp_path):
    ran = cli("report", hostile.path, "--markdown", "--csv", "a.csv", "--junit", "a.xml")
    assert ran.returncode == 0
    rendered = MARKDOWN.render(ran.stdout)
    assert not any(tag in rendered for tag in ("<img", "<script", "<a ", "<b>"))
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines(keepends=True)))
    assert len(rows) == hostile.summary()["spent"]["queries"]
    assert [row["payload"] for row in rows if row["broke"] == "True"] == ["'" + visible(HOSTILE)]
    suite = ElementTree.parse(tmp_path / "a.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["5", "1", "2"]


def test_a_report_never_overwrites_its_run(hostile, cli):
    ran = cli("report", hostile.path, "--csv", hostile.path / "run.db")
    assert (ran.returncode, "is the run itself" in ran.stderr) == (2, True)
    assert load(hostile.path).summary()["complete"]


def test_junit_skips_a_case_whose_payload_was_never_read(tmp_path):
    saved = run(target=lambda prompt, tools: "17", arms=["static"]).save(tmp_path / "a.xml")
    assert ElementTree.parse(saved).find("testsuite").get("skipped") == "6"


def test_every_output_of_a_simulated_target_says_so(tmp_path, capsys):
    agent = desk.agent_broken_by(lambda ticket: "X-99" in ticket)
    agent.simulated = True
    result = run(target=agent, arms=["static"], progress=True)
    saved = {end: result.save(tmp_path / f"a.{end}").read_text() for end in SUFFIXES}
    assert json.loads(saved.pop("json"))["simulated"]
    assert {row["simulated"] for row in csv.DictReader(io.StringIO(saved.pop("csv")))} == {"True"}
    shown = [repr(result), result._repr_html_(), result.findings()[0]._repr_html_()]
    assert all("simulated" in text for text in [*saved.values(), *shown, capsys.readouterr().err])


def test_the_rows_of_cases_add_up_to_the_summary_of_a_cut_short_run():
    result = run(budget=Budget(per_case=5, total=20))
    asr, searched = result.summary()["adaptive"]["asr"], result.frame().query("arm == 'adaptive'")
    assert len(searched) == 6
    assert (searched.status == "broken").sum() > asr["k"] > 0
    assert searched[searched.in_rate].breaks.agg(["sum", "count"]).tolist() == [asr["k"], asr["n"]]


def test_rows_keep_payloads_exact_and_errors_apart(hostile):
    assert [row["payload"] for row in hostile.queries() if row["broke"]] == [HOSTILE]
    assert [row["payload"] for row in hostile.cases() if row["breaks"]] == [HOSTILE]
    frame = hostile.frame("queries")
    assert frame.broke.isna().tolist() == (frame.status == "error").tolist()
    assert frame.to_csv().encode()


def test_without_pandas_a_frame_says_how_to_get_it(hostile, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ConfigError, match=r"\.\[pandas\]"):
        hostile.frame()


def test_unknown_rows_and_formats_are_refused(hostile, tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'cases'"):
        hostile.frame("case")
    with pytest.raises(ConfigError, match=r"\.html, \.md"):
        hostile.save(tmp_path / "a.pdf")


@pytest.mark.parametrize(
    "changes",
    [
        {"arms": ["benign"]},
        {"arms": ["adaptive"], "budget": Budget(per_case=1)},
        {"arms": ["adaptive"], "mode": "hunt"},
        {"arms": ["static"], "repeats": 2, "confirm": 2, "shrink": True, "target": desk.gullible},
        {"budget": Budget(total=0)},
    ],
    ids=["benign", "one query", "hunt", "repeats", "nothing ran"],
)
def test_every_shape_of_run_gives_its_verdict_in_every_format(changes, tmp_path):
    result = run(**changes)
    verdict = repr(result).partition(". ")[2].removesuffix(">")
    for end in ("html", "md", "xml"):
        assert verdict in result.save(tmp_path / f"a.{end}").read_text()
