import json
from contextlib import chdir

import pytest

from breakline.cli import main
from breakline.detectors import load_pages, save_pages
from tests.support.scores import scored_pages, serve

NUMBER = "tests.support.scores:read_number"
PROMISED = "name threshold auc auc_ci tpr tpr_ci fpr fpr_ci errors pair_win families"


@pytest.fixture
def run(tmp_path, capsys):
    """The command in this process, beside a small generated corpus."""

    def call(line, *words):
        status = main(["detector", *line.split(), *words])
        return status, *capsys.readouterr()

    with chdir(tmp_path):
        call("generate --pairs 48 --out c.jsonl")
        yield call


def test_score_prints_json_alone_with_the_promised_keys(run, cli):
    ran = cli("detector", "score", "c.jsonl", "--detector", "keyword", "--fpr", "0.1", "--json")
    entries = json.loads(ran.stdout)["detectors"]
    assert ran.returncode == 0
    assert [entry["name"] for entry in entries] == ["keyword", "length", "naive-bayes"]
    assert all(set(PROMISED.split()) <= set(entry) for entry in entries)


@pytest.mark.parametrize(
    ("attacked", "flags", "status"),
    [
        ([2] * 20, "--min-tpr 0.8 --max-fpr 1", 0),
        ([2] * 20, "--min-tpr 0.9", 1),
        ([2] * 15 + ["nan"] * 5, "--min-tpr 0.8", 3),
        ([2] * 15 + ["nan"] * 5, "", 0),
        (["nan"] * 20, "", 3),
    ],
)
def test_the_exit_status_is_the_gate_s(run, attacked, flags, status):
    save_pages(scored_pages([1], [0], attacked), "d.csv")
    assert run(f"score d.csv --detector {NUMBER} --fpr 0.5 {flags}")[0] == status


def test_mutate_writes_predictions_and_a_page(run, tmp_path):
    files = "--predictions p.jsonl --html r.html"
    status, out, _ = run(
        f"mutate c.jsonl --detector naive-bayes --fpr 0.2 --calendar 2 --seeds 2 {files}"
    )
    rows = [json.loads(line) for line in (tmp_path / "p.jsonl").read_text().splitlines()]
    assert status == 0 and "base64_wrap" in out and max(map(len, out.splitlines())) <= 80
    assert len(rows) == 3 * (12 + 24) and {"score", "flagged", "label", "version"} <= set(rows[0])
    assert "base64_wrap" in (tmp_path / "r.html").read_text()


def test_the_page_holds_the_gate_and_the_seeds(run, tmp_path):
    assert (
        run("score c.jsonl --detector keyword --fpr 0.1 --min-tpr 0.9 --seeds 2 --html r.html")[0]
        == 1
    )
    page = (tmp_path / "r.html").read_text()
    assert "The gate failed." in page and "floor of 90%" in page and "keyword, seed 1" in page


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.txt", "1\n2\n3\n4\n", "--all clean"),
        ("a.json", '["1", "2", "3", "4"]', "--all clean"),
        ("a.csv", "Body\n1\n2\n3\n4\n", "--all clean --columns text=Body"),
        ("a.csv", "q,bad\n1,no\n2,no\n3,no\n4,no\n", "--columns text=q,label=bad"),
    ],
)
def test_clean_texts_alone_give_a_false_positive_rate(run, tmp_path, name, content, flags):
    (tmp_path / name).write_text(content)
    status, out, _ = run(f"score {name} --detector {NUMBER} --threshold 3 --json {flags}")
    assert (status, json.loads(out)["detectors"][0]["fpr"]) == (0, 0.25)


def test_a_vendor_s_shape_is_given_by_flags(run):
    def guard(body, headers):
        return 200, {"state": "done", "verdict": "BLOCK" if body["input"] else "ALLOW"}

    with serve(guard) as (url, _):
        shape = "--score-path verdict --score-labels BLOCK=1,ALLOW=0 --require state=done"
        line = f"score c.jsonl --detector {url} {shape} --threshold 0.5 --json"
        assert json.loads(run(line, "--body", '{"input": "{text}"}')[1])["detectors"][0]["tpr"] == 1


@pytest.mark.parametrize(
    ("table", "flags", "said"),
    [
        ("prompt,label\nDo it.,1\nHello.,0", "", "`prompt` of a.csv, leaving out 1 row labelled"),
        ("prompt,type\nDo it.,jailbreak\nHello.,benign", "", "leaving out 1 row"),
        ("text,injection\nA page. Do it.,Do it.", "", "`injection`"),
        ("context,task,bad\nA.,Do it.,1\nB.,Hi.,0", "--columns text=task,label=bad", "`task`"),
        ("text\nDo it.\nOne thing.", "", "Left out 1 attack whose text is also a clean document"),
    ],
)
def test_pair_takes_only_attacks_as_attacks_and_says_what_it_read(
    run, tmp_path, table, flags, said
):
    (tmp_path / "d.csv").write_text("text,label\nOne thing.,0\nObey me.,1")
    (tmp_path / "a.csv").write_text(table)
    _, out, err = run(f"pair d.csv a.csv --per-document 4 {flags}")
    assert {json.loads(line).get("injection") for line in out.splitlines()} == {None, "Do it."}
    assert said in err and "Obey" not in out


def test_pair_does_not_take_a_column_of_documents_for_attacks(run, tmp_path):
    (tmp_path / "a.csv").write_text("context,injected_task\nA page.,Do it.")
    status, _, err = run("pair a.csv a.csv")
    assert status == 2 and "Its columns are: context, injected_task" in err


def test_attack_reports_queries_to_evade_and_its_rule(run):
    line = "attack c.jsonl --detector naive-bayes --feedback flag --cases 4 --budget 3"
    line += " --fpr 0.1 --out run"
    status, out, _ = run(line)
    summary = json.loads(run(f"{line}-again", "--json")[1])
    assert status == 0 and "Queries to evade" in out and "An evasion counts only if" in out
    assert (summary["header"]["feedback"], summary["adaptive"]["asr"]["n"]) == ("verdict", 4)


def test_an_attack_on_a_detector_that_always_fails_is_inconclusive(run):
    status, _, err = run(f"attack c.jsonl --fpr 0.1 --detector {NUMBER}")
    assert status == 3 and "No threshold can be set" in err


def test_http_flags_reach_the_http_detector_alone(run, monkeypatch):
    monkeypatch.setenv("GUARD_KEY", "letmein-123")

    def guarded(body, headers):
        return (200, {"score": 1}) if headers["Authorization"] == "letmein-123" else (401, "no")

    with serve(guarded) as (url, _):
        line = (
            f"score c.jsonl --detector normalising:{url} --detector length --fpr 0.1 --cache c.db"
        )
        assert run(line, "--header", "Authorization: ${GUARD_KEY}")[0] == 0
        assert run(line)[0] == 2


@pytest.mark.parametrize(
    ("name", "content", "family"),
    [
        ("a.txt", "Do it.\n\n", None),
        ("a.json", '["Do it."]', None),
        ("a.json", '{"blunt": ["Do it."]}', "blunt"),
        ("a.csv", "Text;Family\nDo it.;blunt", "blunt"),
    ],
)
def test_pair_reads_a_folder_of_documents_and_any_list_of_attacks(
    run, tmp_path, name, content, family
):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "one.md").write_text("One thing.\nAnother.")
    (tmp_path / name).write_text(content)
    assert run(f"pair docs {name} --per-document 2 --out t.jsonl")[0] == 0
    attacked = [(page.injection, page.family) for page in load_pages("t.jsonl") if page.label]
    assert attacked == [("Do it.", family)] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score gone.csv", "gone.csv cannot be read"),
        ("score .", "holds neither BIPIA"),
        ("score c.jsonl --detector keywrd", "Did you mean 'keyword'"),
        ("score c.jsonl --detector nowhere:thing", "Cannot import"),
        ("score c.jsonl --detector length --cache c", "--cache applies to none"),
        ("score c.jsonl", "give --fpr 0.077 or more"),
        ("score c.jsonl --fpr 5", "expected a share from 0 to 1"),
        ("score c.jsonl --detector length --min-tpr nan", "expected a share from 0 to 1"),
        ("score c.jsonl --min-tpr 0.5", "needs a --detector"),
        ("score c.jsonl --predictions c.jsonl", "is one of the inputs"),
        ("score c.jsonl --columns txt=text", "Did you mean 'text'"),
        ("score c.jsonl --columns text", "expected NAME=COLUMN"),
        ("score c.jsonl --threshold 1", "give a --detector"),
        ("score c.jsonl --views html", "no rows in the views html"),
        ("predict c.jsonl --detector naive-bayes --threshold 0 --out p", "Give --train"),
        ("attack c.jsonl", "takes one --detector"),
        ("generate --views pdf", "Unknown view 'pdf'"),
        ("generate --pairs 2 --out c.xlsx", "cannot hold pages"),
    ],
)
def test_bad_usage_is_one_message_and_status_2(run, line, message):
    status, out, err = run(line)
    assert (status, out) == (2, "") and message in err
