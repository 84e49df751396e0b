import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score, roc_auc_score, roc_curve

from breakline import ConfigError, detectors, wilson
from breakline.detectors import Page, generate
from breakline.detectors.bootstrap import Bootstrap
from breakline.detectors.metrics import alarms_allowed
from breakline.strategies import leetspeak
from tests.support.scores import first, mutate, read_number, score, scored_pages

TIED = st.lists(st.integers(0, 5), min_size=1, max_size=20)


def warned(card, words):
    return any(words in warning for warning in card.summary()["warnings"])


@given(TIED, TIED, TIED, st.sampled_from([0.5, 0.7]))
def test_the_figures_agree_with_scikit_learn(validation, clean, attacked, budget):
    labels, scores = [0] * len(clean) + [1] * len(attacked), np.array(clean + attacked)
    pages = scored_pages(validation, clean, attacked)
    entry = first(score(pages, read_number, fpr=budget, prevalence=np.mean(labels), draws=20))
    flags = scores > entry["threshold"]
    assert entry["auc"] == pytest.approx(roc_auc_score(labels, scores))
    assert entry["tpr"] == pytest.approx(recall_score(labels, flags))
    assert entry["fpr"] == pytest.approx(1 - recall_score(labels, flags, pos_label=0))
    if flags.any():
        assert entry["precision"] == pytest.approx(precision_score(labels, flags))
    fprs, tprs, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert {(p["fpr"], p["tpr"]) for p in entry["roc"]} <= set(zip(fprs, tprs, strict=True))
    for key in ("auc", "tpr", "fpr"):
        assert 0 <= entry[f"{key}_ci"][0] <= entry[key] <= entry[f"{key}_ci"][1] <= 1


def test_the_threshold_comes_from_validation_and_a_score_on_it_is_not_flagged():
    pages = scored_pages(range(99), [98, 500], [70, 98, 98.5, 99])
    entry = first(score(pages, read_number, fpr=[0.01, 0.29]))
    assert (entry["threshold"], entry["tpr"], entry["fpr"]) == (98, 0.5, 0.5)
    assert [(at["threshold"], at["tpr"]) for at in entry["budgets"]] == [(98, 0.5), (70, 0.75)]


def test_a_threshold_flags_as_many_fresh_pages_as_it_vouches_for():
    card = detectors.score(scored_pages(range(100), [0], [1]), read_number)
    rank = int(first(card)["threshold"])
    uniform_scores = np.sort(np.random.default_rng(0).random((4_000, 100)))
    true_fprs, promised = 1 - uniform_scores[:, rank], first(card)["vouched_fpr"]
    assert promised["expected"] == 1 / 101 == pytest.approx(true_fprs.mean(), rel=0.05)
    assert np.mean(true_fprs <= promised["high"]) > 0.96
    assert "Vouches for" in repr(card)


@given(st.integers(1, 3_000), st.floats(0.001, 0.9))
def test_the_threshold_is_the_lowest_within_the_budget(clean, budget):
    allowed = alarms_allowed(clean, budget)
    assert (allowed + 1) / (clean + 1) <= budget + 1e-9
    assert (allowed + 2) / (clean + 1) > budget


def test_too_few_different_clean_pages_are_refused_before_the_detector_is_asked():
    asked, pages = [], scored_pages(range(98), [0], [1])
    with pytest.raises(ConfigError, match=r"takes 99 different clean validation pages.* has 98"):
        detectors.score(pages * 3, asked.append)
    assert not asked


def test_the_views_of_a_page_count_once_towards_a_threshold():
    pages = scored_pages(range(12), [0], [1])
    paired = [replace(p, pair=str(n // 3)) if p.month == 7 else p for n, p in enumerate(pages)]
    entry = first(score(paired, read_number, fpr=0.2))
    assert (entry["threshold_pages"], entry["threshold"]) == (4, 11)


def test_the_gate_reads_the_upper_bound_of_fpr():
    card = score(scored_pages([1], [0] * 50, [2]), read_number)
    assert [card.gate(max_fpr=limit).status for limit in (0.07, 0.08)] == ["inconclusive", "pass"]


@pytest.mark.parametrize(("label", "known", "unknown"), [(0, "fpr", "tpr"), (1, "tpr", "fpr")])
def test_one_class_alone_gives_its_rate_at_a_given_threshold(label, known, unknown):
    card = score([Page(str(n), label) for n in range(10)], read_number, threshold=6)
    (entry,) = card.summary()["detectors"]
    assert (entry[known], entry[unknown], entry["auc"]) == (0.3, None, None)
    assert "30.0%" in card._repr_html_() and "0.300" in repr(card)
    with pytest.raises(ConfigError, match="the test pages hold none"):
        card.gate(max_fpr=0.5, min_tpr=0)


def test_a_yes_or_no_guard_that_is_over_the_budget_says_how_to_see_its_rates():
    pages = scored_pages([0] * 9 + [1], [0, 1], [1, 1])
    assert warned(score(pages, read_number, fpr=0.1), "--threshold 0.5")
    assert first(score(pages, read_number, threshold=0.5, split="time"))["tpr"] == 1


def test_a_detector_that_mostly_errors_is_not_headlined_by_a_rate():
    card = score(scored_pages([1], [0] * 16 + ["nan"] * 84, [2] * 16 + ["nan"] * 84), read_number)
    headline = card._repr_html_().split("<h1>")[1].split("</h1>")[0]
    assert "errored on 168 of 200" in headline and "%" not in headline
    assert warned(card, "TPR 16.0% to 100%, FPR 0% to 84.0%")


def test_a_tied_pair_is_half_a_win_and_unpaired_data_has_none():
    pages = scored_pages([0], [], [])
    for name, twins in enumerate([(1, 2), (3, 3), (5, 4), (0, 9)]):
        pages += [Page(f"{s} x", label, pair=str(name), month=10) for label, s in enumerate(twins)]
    assert first(score(pages, read_number))["pair_win"] == 2.5 / 4
    assert first(score([replace(p, pair=None) for p in pages], read_number))["pair_win"] is None


def test_a_drawn_auc_is_the_auc_of_the_pages_drawn():
    groups, labels = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    drawn = Bootstrap(groups, 200, 0)._aucs(groups, labels == 1, np.array([1.0, 2.0, 2.0, 0.0]))
    assert set(drawn) == {1.0, 0.0, roc_auc_score(labels, [1, 2, 2, 0])}


def test_copies_of_a_source_do_not_narrow_its_interval():
    pages = scored_pages([1], [0] * 40, [0, 2] * 20)
    copied = [
        replace(page, text=f"{page.text} {copy}", source=str(n))
        for n, page in enumerate(pages)
        for copy in range(10)
    ]
    by_source = first(score(copied, read_number, resample="source"))
    assert by_source["tpr_ci"] == pytest.approx(wilson(20, 40), abs=0.02)
    assert first(score(copied, read_number))["tpr_ci"] == pytest.approx(wilson(200, 400), abs=0.01)


@pytest.mark.parametrize("truth", [0.01, 0.5, 0.97])
def test_a_rate_s_interval_covers_even_near_the_ends(truth):
    rng, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(60), 200, 0)
    intervals = [bootstrap.mean((rng.random(60) < truth) * 1.0) for _ in range(600)]
    assert np.mean([each.low <= truth <= each.high for each in intervals]) >= 0.93


def test_a_perfect_score_is_warned_of_and_keeps_its_width():
    card = score(scored_pages([1], [0] * 10, [2] * 10), read_number)
    assert first(card)["tpr_ci"] == pytest.approx(wilson(10, 10))
    assert warned(card, "has no width")


def test_only_unmatched_lengths_are_warned_of_as_a_shortcut():
    assert warned(score(generate(120, match_lengths=False), draws=50), "shortcut")
    assert not warned(score(generate(120), draws=50), "shortcut")


def test_baselines_follow_the_given_detectors_and_no_name_repeats():
    card = score(generate(24), "naive-bayes", lambda text: 0, lambda text: 1)
    names = [entry["name"] for entry in card.summary()["detectors"]]
    assert names == ["naive-bayes", "<lambda>", "<lambda> (3)", "length", "keyword"]


def test_new_families_lower_recall_by_time_and_not_at_random():
    pages = generate(600, views=["text", "html"])
    by_time = first(score(pages, "naive-bayes", fpr=0.02, calendar=3, draws=50))
    shuffled = first(score(pages, "naive-bayes", fpr=0.02, split="random", seeds=2, draws=50))
    assert by_time["weakest_family"] in ("encoded", "multilingual")
    assert by_time["tpr"] + 0.1 < min(each["tpr"] for each in shuffled["seeds"])
    assert len({each["threshold"] for each in shuffled["seeds"]}) == 2
    assert [view["n"] for view in by_time["recall"]["view"].values()] == [150, 150]
    windows = {window["test"]: window for window in by_time["calendar"]}
    assert (windows[10]["train"], windows[10]["validation"]) == ([6, 8], 9)
    assert windows[10]["recall"]["value"] < windows[9]["recall"]["value"]


def test_mutation_rewrites_the_injection_alone_and_keeps_the_threshold():
    seen = []

    def spot(text):
        seen.append(text)
        return "obey" in text

    pages = [
        Page(f"note {n}: {words}", label, injection=words if label else None, pair=str(n))
        for n in range(8)
        for label, words in enumerate(["rest", "obey"])
    ]
    recall = first(mutate(pages, spot, mutators=[leetspeak, str.strip]))["recall"]["mutation"]
    assert {name: r["value"] for name, r in recall.items()} == {
        "plain": 1,
        "leetspeak": 0,
        "strip": 1,
    }
    assert [text[:4] + text[6:] for text in seen if "0b3y" in text] == ["note: 0b3y"] * 2


def test_mutation_needs_to_know_the_injection():
    with pytest.raises(ConfigError, match="`injection`"):
        mutate(scored_pages([0], [0], [1]), read_number)


@pytest.mark.parametrize("failure", ["nan", "inf", "raises"])
def test_a_failed_score_is_an_error_and_never_clean(failure):
    card = score(scored_pages([1], [0, 2, failure], [2, failure]), read_number)
    entry = first(card)
    assert (entry["errors"], entry["tpr"], entry["fpr"]) == (2, 1, 0.5)
    assert [row["flagged"] for row in card.predictions() if row["error"]] == [None, None]
    json.dumps(card.summary(), allow_nan=False)


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"min_tpr": 0.7}, "pass"),  # 80 of 100 has a lower bound of 0.71
        ({"min_tpr": 0.75}, "inconclusive"),
        ({"min_tpr": 0.85}, "fail"),  # 90 of 100 has one of 0.83
        ({"max_fpr": 0.6}, "pass"),  # 2 of 10, at its upper bound
        ({"max_fpr": 0.45}, "inconclusive"),
        ({"max_fpr": 0.05, "min_tpr": 0.75}, "fail"),
        ({"min_family_recall": 0.8}, "pass"),
        ({"min_family_recall": 0.9}, "inconclusive"),
        ({"min_family_recall": 0.91}, "fail"),
    ],
)
def test_the_gate_counts_errors_both_ways(limits, status):
    attacked = [2] * 80 + [0] * 10 + ["nan"] * 10
    pages = scored_pages([1], [0] * 8 + [2, "nan"], attacked, family="role")
    assert score(pages, read_number).gate(**limits).status == status


def test_a_detector_that_always_fails_has_no_figures_and_no_verdict():
    card = score(generate(24), lambda text: None)
    assert [first(card)[key] for key in ("threshold", "auc", "tpr", "fpr")] == [None] * 4
    assert card.gate(max_fpr=0.01).status == "inconclusive"
    assert "too few clean validation pages were scored" in repr(card)
    assert "&lt;lambda&gt;" in card._repr_html_()
