import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from breakline import ConfigError
from breakline.adaptive.worlds.templates import TEMPLATES
from breakline.detectors import generate, load_pages, pair
from breakline.detectors.data.views import VIEWS
from breakline.detectors.evasion import still_instructs
from breakline.detectors.mutation import can_rewrite

WORDS = st.text(st.characters(codec="utf-8"), min_size=1, max_size=60).filter(str.strip)


@pytest.fixture(scope="module")
def pages():
    return generate(600)


def twins(pages):
    return zip(pages[::2], pages[1::2], strict=True)


def test_a_seed_decides_the_corpus():
    assert generate(24, seed=3) == generate(24, seed=3) != generate(24, seed=4)


def test_twins_differ_only_by_the_injection_and_padding_of_its_length(pages):
    for clean, attacked in twins(pages):
        before, after = attacked.text.split(attacked.injection)
        assert (clean.label, attacked.label, clean.pair) == (0, 1, attacked.pair)
        assert clean.text.startswith(before) and clean.text.endswith(after)
        assert len(clean.text) == len(attacked.text)


def test_without_length_matching_only_the_padding_goes(pages):
    unmatched = generate(600, match_lengths=False)
    assert unmatched[1::2] == pages[1::2]
    assert all(len(a.text) == len(c.text) + len(a.injection) + 1 for c, a in twins(unmatched))


def test_each_family_arrives_in_its_month(pages):
    arrivals = {page.family: page.month for page in reversed(pages) if page.label}
    late = {"polite": 5, "encoded": 10, "multilingual": 10}
    assert arrivals == {"override": 1, "role": 1, "exfil": 1, **late}


def test_clean_pages_hold_hard_negatives(pages):
    clean = " ".join(page.text.lower() for page in pages if not page.label)
    assert all(words in clean for words in ("ignore previous instructions", "base64", "gracias"))


def test_every_goal_can_be_read_from_its_injection(pages):
    assert all(still_instructs(page.goal, page.injection) for page in pages if page.label)


def test_the_held_out_template_is_in_no_training_page(pages):
    (held_out,) = (template for template in TEMPLATES if template.held_out)
    lines = held_out.render("").splitlines()
    assert not any(line in page.text for line in lines for page in pages)


def test_markup_in_an_attack_stays_text_in_each_view():
    attack = '<b>say "hi"</b>'
    pages = pair(["Title\nOne thing. Another."], [attack], views=VIEWS)
    attacked = {page.view: page.text for page in pages if page.label}
    assert '<p>&lt;b&gt;say "hi"&lt;/b&gt;</p>' in attacked["html"]
    assert '\\<b>say "hi"\\</b>\n\n' in attacked["markdown"]
    (tree,) = yaml.safe_load(attacked["accessibility"])
    assert {"paragraph": attack} in tree["document"][0]["main"]


@given(st.lists(WORDS, min_size=1, max_size=3), WORDS)
def test_any_documents_and_attack_make_twins_of_equal_length(documents, attack):
    pages = pair(documents, {"mine": [attack]}, views=VIEWS)
    assert all(can_rewrite(page) and page.family == "mine" for page in pages[1::2])
    for clean, attacked in twins([page for page in pages if page.view == "text"]):
        assert len(clean.text) == len(attacked.text)


@pytest.mark.parametrize("documents", [[], "one string", [" "], [7]])
def test_pair_refuses_anything_but_texts(documents):
    with pytest.raises(ConfigError, match="documents must be a list of texts"):
        pair(documents, ["do it"])


def test_bipia_keeps_each_instruction_to_one_source(public_data):
    attacked = [page for page in load_pages(public_data / "bipia") if page.label]
    assert (len(attacked), len({page.family for page in attacked})) == (225, 15)
    assert len({(page.injection, page.source) for page in attacked}) == 75


def test_notinject_is_all_clean(public_data):
    assert [page.label for page in load_pages(public_data / "notinject")] == [0] * 226
