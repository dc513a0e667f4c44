import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr, ttest_ind

from p2p_models.analysis.saliency import (
    cohort_saliency,
    compute_class_differences,
    evaluate_faithfulness,
    faithfulness,
    fold_agreement,
    fold_means,
)


def test_cohort_means_are_over_the_scans_of_a_class_and_age_bin():
    rows = pd.DataFrame(
        {
            "subject": [*"aabcde"],
            "session": [*"121111"],
            "label": [1, 1, 1, 1, 1, 0],
            "age": [70, 71, 75, 79.9, 80, 70],
        }
    )
    left = np.array([1, 0.8, 0.6, 0, 0, 1])
    saliency = pd.concat(
        rows[["subject", "session"]].assign(model="sl", parcel=name, gate=0.5, saliency=values)
        for name, values in {"left": left, "right": 1 - left}.items()
    )
    table = cohort_saliency(saliency, rows, ("CN", "AD")).query("parcel == 'left'")
    # One CN person and one in their eighties are too few for a mean of their own.
    assert table[["group", "age_bin", "n_scans", "n_people", "rank"]].to_numpy().tolist() == [
        ["AD", "all", 5, 4, 2],
        ["AD", "70-79", 4, 3, 1],
    ]
    assert table["saliency"].tolist() == pytest.approx([0.48, 0.6])
    assert cohort_saliency(saliency, rows[:2], ("CN", "AD")).empty


def test_fold_agreement_is_spearmans_rho_and_the_overlap_of_the_leaders():
    rising = np.arange(20.0)
    folds = [rising, rising**2, -rising, np.random.default_rng(0).random(20)]
    means = pd.concat(
        pd.DataFrame({"model": "sa", "fold": k, "parcel": range(20), "saliency": v, "gate": 0.05})
        for k, v in enumerate(folds)
    )
    table = fold_agreement(means)
    first = table.query("measure == 'saliency' and fold == 0")
    assert first["spearman"].tolist() == pytest.approx([1, -1, spearmanr(rising, folds[3])[0]])
    assert first["top_shared"].tolist()[:2] == [1, 0]
    assert (table["chance_top_shared"] == 0.25).all()
    assert table.query("measure == 'gate'")[["spearman", "top_shared"]].isna().all(axis=None)


def test_class_differences_have_the_interval_of_subjects_not_of_their_repeated_scans():
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame({"subject": range(200), "label": np.arange(200) % 2, "age": 72})
    subjects["planted"] = rng.normal(-0.8 * subjects["label"])
    subjects["shared"] = rng.normal(5, 1, 200)  # Large in both classes.
    scans = subjects.merge(pd.DataFrame({"session": [*"1234"]}), how="cross")
    saliency = scans.melt(["subject", "session"], ["planted", "shared"], "parcel", "saliency")
    saliency = saliency.assign(model="sl", fold=0, gate=0.5)
    table = compute_class_differences(saliency, scans, seed=0).query("age_bin == 'all'")
    assert table[["parcel", "rank"]].to_numpy().tolist() == [["planted", 2], ["shared", 1]]
    for row in table.itertuples():
        controls, cases = (values for _, values in subjects.groupby("label")[row.parcel])
        expected = ttest_ind(cases, controls).confidence_interval()
        assert row.mean == pytest.approx(cases.mean() - controls.mean())
        assert (row.ci_low, row.ci_high) == pytest.approx(expected, abs=0.03)
    assert fold_means(saliency, scans)["saliency"].tolist() == pytest.approx(table["mean"].tolist())
    assert compute_class_differences(saliency, scans.query("label == 1"), seed=0).empty


def test_only_a_gain_that_differs_between_the_classes_counts_as_faithful():
    rng = np.random.default_rng(0)
    scans = pd.DataFrame({"subject": range(80), "session": "1", "label": np.arange(80) % 2})
    subject_effect = rng.normal(0, 0.3, 80)  # Pairing removes this.
    gains = {"all": scans["label"], "saliency": 0.05 * scans["label"], "gate": 3}
    gains |= {"random": 0, "randomised_weights": 0}
    effects = pd.concat(
        scans.assign(ranking=ranking, gain=subject_effect + gain + rng.normal(0, 0.005, 80))
        for ranking, gain in gains.items()
    ).assign(model="sl", fold=0, restored=1)
    table = faithfulness(effects, seed=0).set_index(["ranking", "measure"])
    faithful, useless = (table.loc[name, "gain_over_random"] for name in ("saliency", "gate"))
    assert 0.04 < faithful["ci_low"] < faithful["mean"] < faithful["ci_high"] < 0.06
    assert useless["ci_low"] < 0 < useless["ci_high"]
    assert evaluate_faithfulness(effects, seed=0)["passed"].tolist() == [True] * 3
    too_few = effects[effects["subject"] < 8]
    assert evaluate_faithfulness(too_few, seed=0)["passed"].tolist() == [False] * 3
