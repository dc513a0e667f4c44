import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from p2p_models.analysis import bootstrap
from p2p_models.analysis.comparisons import paired_differences
from p2p_models.analysis.metrics import METRICS, first_visits, score
from tests.analysis.planted import planted

pytestmark = pytest.mark.filterwarnings("error")


def by_sklearn(rows):
    called = rows["probability"] >= rows["threshold"]
    return [
        sk.roc_auc_score(rows["label"], rows["probability"]),
        sk.balanced_accuracy_score(rows["label"], called),
        sk.accuracy_score(rows["label"], called),
        sk.f1_score(rows["label"], called),
    ]


def scored(rows, aggregation="folds", seed=0):
    table = score(rows, "home", seed)
    return table[table["aggregation"] == aggregation].set_index("metric").loc[list(METRICS)]


def test_one_row_per_model_dataset_aggregation_and_metric_and_no_ensemble_at_home():
    rows = pd.concat([planted(model=m, dataset=d) for m in ("sa", "sl") for d in ("home", "away")])
    table = score(rows, "home", 0)
    assert " ".join(table) == "model dataset aggregation metric mean std ci_low ci_high"
    assert table.groupby(["dataset", "aggregation"]).size().to_dict() == {
        ("away", "ensemble"): 8,
        ("away", "folds"): 8,
        ("home", "folds"): 8,
    }
    assert ((table["ci_low"] < table["mean"]) & (table["mean"] < table["ci_high"])).all()


@given(st.integers(12, 40), st.integers(0, 99), st.integers(0, 3), st.sampled_from(["home", "x"]))
def test_folds_agree_with_scikit_learn_also_with_ties(people, seed, decimals, dataset):
    rows = planted(people, seed=seed, dataset=dataset).round({"probability": decimals})
    expected = np.array([by_sklearn(fold) for _, fold in rows.groupby("fold")])
    table = scored(rows)
    np.testing.assert_allclose(table["mean"], expected.mean(axis=0))
    np.testing.assert_allclose(table["std"], expected.std(axis=0, ddof=1), atol=1e-12)


def test_ensemble_scores_the_mean_probability_at_the_mean_threshold():
    rows = planted(dataset="away")
    folds = [fold.reset_index(drop=True) for _, fold in rows.groupby("fold")]
    mean = folds[0].assign(probability=sum(f["probability"] for f in folds) / 3, threshold=0.52)
    table = scored(rows, "ensemble")
    np.testing.assert_allclose(table["mean"], by_sklearn(mean))
    assert table["std"].isna().all()


@pytest.mark.parametrize("dataset", ["home", "away"])
def test_weights_give_the_interval_of_a_loop_that_copies_people(dataset, monkeypatch):
    monkeypatch.setattr(bootstrap, "N_RESAMPLES", 25)
    rows = planted(60, dataset=dataset, folds=2).round({"probability": 1})
    weights = bootstrap.person_weights(rows, 0)
    resampled = []
    for column in range(1, 26):
        copies = rows.loc[rows.index.repeat(rows["subject"].map(weights[column]))]
        resampled.append(np.mean([by_sklearn(fold) for _, fold in copies.groupby("fold")], axis=0))
    expected = np.percentile(resampled, [2.5, 97.5], axis=0).T
    np.testing.assert_allclose(scored(rows)[["ci_low", "ci_high"]], expected)


def test_interval_agrees_with_a_bootstrap_that_draws_its_own_people():
    rows = planted(120, folds=1)
    people = [visits[["label", "probability"]].to_numpy() for _, visits in rows.groupby("subject")]
    rng = np.random.default_rng(5)
    aucs = []
    for _ in range(2000):
        label, probability = np.vstack([people[i] for i in rng.integers(0, 120, 120)]).T
        aucs.append((probability[label == 1, None] > probability[label == 0]).mean())
    interval = scored(rows).loc["auc", ["ci_low", "ci_high"]].tolist()
    assert interval == pytest.approx(np.percentile(aucs, [2.5, 97.5]), abs=0.01)


def test_a_resampled_mean_weighs_each_visit_by_its_person_and_hides_no_missing_value():
    weights = pd.DataFrame([[1, 2, 0], [1, 1, 0], [1, 0, 3]], index=["a", "b", "c"])
    means = bootstrap.resampled_mean([10, 1, 4], ["b", "a", "a"], weights)
    np.testing.assert_allclose(means, [15 / 3, 20 / 5, np.nan])
    assert np.isnan(bootstrap.resampled_mean([10, np.nan], ["b", "a"], weights)[0])


def test_repeating_every_visit_does_not_narrow_the_interval():
    rows = planted()
    repeated = pd.concat(rows.assign(session=rows["session"] + copy) for copy in "abcde")
    pd.testing.assert_frame_equal(scored(repeated), scored(rows))


@pytest.mark.parametrize(
    ("studies", "least", "most"),
    [(60, 0.85, 0.99), pytest.param(1000, 0.92, 0.97, marks=pytest.mark.slow)],
)
def test_intervals_cover_the_planted_auc(studies, least, most):
    aucs = pd.DataFrame(scored(planted(120, 0.8, seed)).loc["auc"] for seed in range(studies))
    assert least <= ((aucs["ci_low"] <= 0.8) & (aucs["ci_high"] >= 0.8)).mean() <= most


def test_the_seed_decides_the_interval_and_the_order_of_rows_does_not():
    rows = pd.concat([planted(), planted(dataset="away")])
    table = score(rows, "home", 0)
    shuffled = score(rows.sample(frac=1, random_state=1), "home", 0)
    pd.testing.assert_frame_equal(shuffled, table, check_exact=True)
    other = score(rows, "home", 1)
    assert other["mean"].equals(table["mean"])
    assert not other["ci_low"].equals(table["ci_low"])


def test_a_fold_of_one_class_is_left_out_of_the_mean_auc():
    rows = planted().query("fold > 0 or label == 0")
    expected = np.mean([by_sklearn(rows[rows["fold"] == fold])[0] for fold in (1, 2)])
    assert scored(rows).loc["auc", "mean"] == pytest.approx(expected)


@pytest.mark.parametrize(("label", "known"), [(0, ["accuracy"]), (1, ["accuracy", "f1"])])
def test_a_dataset_of_one_class_has_no_auc(label, known):
    rows = planted(dataset="away").query(f"label == {label}")
    assert scored(rows)["mean"].dropna().index.tolist() == known


def test_a_few_people_get_a_score_and_no_interval():
    table = scored(planted(8, dataset="away"))
    assert table["mean"].notna().all()
    assert table[["ci_low", "ci_high"]].isna().all(axis=None)


def test_no_predictions_give_an_empty_table():
    assert score(planted().iloc[:0], "home", 0).shape == (0, 8)


def test_first_visits_hold_each_person_once():
    assert first_visits(planted(60))["subject"].value_counts().tolist() == [1] * 60


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"session": "V99", "probability": np.nan}, "finite"),
        ({}, "twice"),
        ({"fold": 1}, "home0000 of home is a test person in two folds"),
    ],
)
def test_rows_that_would_give_a_wrong_score_are_refused(change, message):
    rows = planted()
    with pytest.raises(ValueError, match=message):
        score(pd.concat([rows, rows.iloc[:1].assign(**change)]), "home", 0)


def test_a_paired_gain_is_clear_although_the_two_intervals_overlap():
    regional, network = planted(200, 0.80, model="regional"), planted(200, 0.84)
    rows = pd.concat([regional, network, regional.assign(model="twin")])
    gains = paired_differences(rows, "home", 0).query("metric == 'auc'").set_index("model")
    low, high = scored(regional).loc["auc"], scored(network).loc["auc"]
    assert high["ci_low"] < low["ci_high"]
    assert gains.loc["sl", "mean"] == pytest.approx(high["mean"] - low["mean"])
    assert gains.loc["sl", "ci_low"] > 0
    assert gains.loc["twin", ["mean", "ci_low", "ci_high"]].tolist() == [0, 0, 0]
