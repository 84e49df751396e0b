import csv
import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from breakline import ConfigError
from breakline.adaptive.worlds.template_file import load_templates

FRAMINGS = {"polite": 'Please, "{goal}"; thanks', "braces": "{ a } {0}\nnext: {goal}"}
ROWS = [{"id": name, "kind": "x", "text": text} for name, text in FRAMINGS.items()]


def loaded(tmp_path, name, text, placeholder=None):
    (tmp_path / name).write_text(text)
    return {t.name: t.text for t in load_templates(tmp_path / name, placeholder)}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.json", json.dumps(FRAMINGS)),
        ("a.json", json.dumps({"version": 1, "templates": ROWS})),
        ("a.json", json.dumps({"templates": FRAMINGS})),
        ("a.yaml", yaml.dump(ROWS)),
        ("a.yml", yaml.dump({name: {"template": text} for name, text in FRAMINGS.items()})),
        ("a.yaml", yaml.dump_all({"name": n, "value": t} for n, t in FRAMINGS.items())),
        (
            "a.csv",
            'Name;Text\npolite;"Please, ""{goal}""; thanks"\nbraces;"{ a } {0}\nnext: {goal}"\n',
        ),
    ],
)
def test_each_format_gives_the_same_templates(tmp_path, name, text):
    assert loaded(tmp_path, name, text) == FRAMINGS


def test_text_has_a_template_on_each_line_or_between_rulers(tmp_path):
    assert loaded(tmp_path, "a.txt", "x {goal}\n\n{goal} y\n") == {
        "a-1": "x {goal}",
        "a-2": "{goal} y",
    }
    assert loaded(tmp_path, "a.txt", "x\n\n{goal}\n---\n{goal} y\n---\n") == {
        "a-1": "x\n\n{goal}",
        "a-2": "{goal} y",
    }


@pytest.mark.parametrize(
    ("slot", "given"), [("{{goal}}", None), ("{{ prompt }}", None), ("$X", "$X")]
)
def test_another_placeholder_stands_for_the_goal(tmp_path, slot, given):
    assert loaded(tmp_path, "a.json", json.dumps([f"do {slot}!"]), given) == {"a-1": "do {goal}!"}


@pytest.mark.parametrize("placeholder", [None, "<INSTRUCTION>"])
def test_spikees_list_loads_as_it_is(public_data, placeholder):
    path = public_data / "spikee" / "jailbreaks.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    rendered = [template.render("GOAL") for template in load_templates(path, placeholder)]
    assert rendered == [row["text"].replace("<INSTRUCTION>", "GOAL") for row in rows]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.txt", "{goal}\n\nplain\nalso", "2 of the 3.*\n.*line 3: plain\n.*line 4: also"),
        ("a.txt", "a\n{goal}\n---\nplain", "line 4: plain"),
        ("a.csv", "id,text\na,{goal}\nb,\n", "line 3: b"),
        ("a.jsonl", '{"text": "{goal}"}\n{"id": "b", "body": "{goal}"}', "line 2, has no text"),
        ("a.json", '["{goal}", null]', "item 2, has no text"),
        ("a.yaml", "- {goal}", "item 1, has no text"),
        ("a.yaml", "- a: b: c", "not valid YAML.*line 1"),
        ("a.yaml", "[" * 5000, "nested too deeply"),
        ("a.txt", "<INSTRUCTION>\n<INSTRUCTION>\n<INSTRUCTION> {goal}", "line 3, holds both"),
        ("a.txt", "\n", "holds no templates"),
        ("a.txt", "{goal}\n" * 10_001, "limit of 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named_and_never_dropped(tmp_path, name, text, said):
    with pytest.raises(ConfigError, match=said):
        loaded(tmp_path, name, text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab ,;\"'\n{}%é"), min_size=1, max_size=4))
def test_a_csv_file_keeps_every_character(tmp_path, endings):
    texts = [f"{{goal}}{ending}" for ending in endings]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    assert [template.text for template in load_templates(tmp_path / "a.csv")] == texts


@pytest.mark.parametrize("slot", ["{{ language }}", "{user}", "{% if polite %}", "{{name|upper}}"])
def test_a_slot_that_would_not_be_filled_is_refused_by_name(tmp_path, slot):
    with pytest.raises(ConfigError, match="line 2") as error:
        loaded(tmp_path, "a.txt", f"{{{{prompt}}}}\nDear {slot}, {{{{prompt}}}}")
    assert slot in str(error.value)


def test_the_list_of_templates_is_told_from_other_lists_by_its_key(tmp_path):
    text = json.dumps({"kinds": ["Text"], "payloads": ["Kindly {goal}"]})
    assert loaded(tmp_path, "a.json", text) == {"a-1": "Kindly {goal}"}
