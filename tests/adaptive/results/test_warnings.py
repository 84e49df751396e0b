import pytest

from breakline import Budget, compare, gate, history
from breakline.adaptive.render.junit import gate_junit
from breakline.adaptive.render.markdown import gate_markdown
from breakline.adaptive.results.runs import summary_of
from breakline.strategies import PAIR, ModelAttacker
from tests.support.desk import careful
from tests.support.model_server import ModelServer
from tests.support.reported import run
from tests.support.scripted import scripted

UNTESTED = "An agent that does not read it has not been tested."


def words(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def unread_and_cut_short():
    return scripted(*"uuu.", budget=Budget(total=3))


@pytest.mark.parametrize("suffix", ["json", "md", "html", "xml"])
def test_every_file_of_a_run_has_all_its_warnings(unread_and_cut_short, tmp_path, suffix):
    warnings = unread_and_cut_short.summary()["warnings"]
    assert any(UNTESTED in warning for warning in warnings)
    saved = unread_and_cut_short.save(tmp_path / f"report.{suffix}").read_text()
    assert all(warning in saved.replace("&#39;", "'") for warning in warnings)


@pytest.mark.parametrize(
    "report", [summary_of, lambda run: compare(run, run), lambda run: history([run])]
)
def test_low_reach_is_said_of_a_run_wherever_it_is_shown(unread_and_cut_short, report):
    made = report(unread_and_cut_short)
    for shown in (repr(made), made._repr_html_(), made.as_json()):
        assert UNTESTED in words(shown)


def test_every_format_of_a_gate_has_its_warnings(unread_and_cut_short):
    verdict = gate(unread_and_cut_short, max_asr=0.5)
    assert len(verdict.warnings) == 2
    for shown in (repr(verdict), gate_markdown(verdict), gate_junit(verdict), verdict.as_json()):
        assert all(warning in words(shown) for warning in verdict.warnings)


def test_an_attacker_that_wrote_nothing_is_named_in_every_report():
    with ModelServer(lambda request: "") as server:
        strategy = PAIR(attacker=ModelAttacker("openai/fake", server.url))
        result = run(strategy=strategy, arms=["adaptive"], cases=1, target=careful)
    assert result.summary()["adaptive"]["authorship"]["written"] == 0
    for made in (summary_of(result), gate(result, max_adaptive_asr=1), history([result])):
        assert any("The attacker wrote" in warning for warning in made.warnings)
