import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from p2p_models.analysis.robustness import robustness, sample_scans


def scans(people, visits=1):
    rows = [(f"p{n}", f"v{t}", n % 2, n // 2 % 3) for n in range(people) for t in range(visits)]
    return pd.DataFrame(rows, columns=["subject", "session", "label", "fold"])


@given(st.integers(1, 100), st.integers(0, 100))
def test_a_sample_is_even_over_folds_and_classes_and_takes_new_people_first(count, seed):
    rows = scans(24, visits=3)
    sample = sample_scans(rows, count, seed)
    assert len(sample.drop_duplicates()) == min(count, 72)
    assert sample["subject"].nunique() == min(count, 24)
    assert np.ptp(sample.groupby(["fold", "label"]).size()) <= 1
    assert sample.equals(sample_scans(rows[::-1], count, seed))


def test_planted_harm_is_found_and_a_mere_shift_keeps_the_auc():
    rng = np.random.default_rng(0)
    rows = scans(120).assign(threshold=0.5, level=1, status="pass")
    clean = 0.3 + 0.3 * rows["label"] + rng.normal(0, 0.08, 120)
    copies = {"original": clean, "shift": clean + 0.1, "noise": pd.Series(rng.random(120))}
    predictions = pd.concat(
        rows.assign(perturbation=name, probability=values).sample(frac=1, random_state=len(name))
        for name, values in copies.items()
    )
    table = robustness(predictions, seed=0).set_index(["perturbation", "measure"])
    for name, values in copies.items():
        folds = [roc_auc_score(f["label"], values[f.index]) for _, f in rows.groupby("fold")]
        assert table.loc[(name, "auc"), "mean"] == pytest.approx(np.mean(folds))
    assert table.loc[("noise", "auc_change"), "ci_high"] < -0.3
    shift = table.loc["shift", "mean"]
    assert (shift["auc_change"], shift["probability_change"]) == pytest.approx((0, 0.1))
    assert shift["flipped"] == pytest.approx(clean.between(0.4, 0.5).mean())


def test_one_scan_gives_no_auc_but_still_a_change():
    rows = scans(1).assign(threshold=0.5, level=1, status="pass")
    both = [rows.assign(perturbation=k, probability=p) for k, p in [("original", 0.4), ("x", 0.7)]]
    means = robustness(pd.concat(both), seed=0).query("perturbation == 'x'")["mean"]
    assert means.tolist() == pytest.approx([np.nan, np.nan, 0.3, 1, 0], nan_ok=True)


def test_copies_without_an_image_count_as_failed_and_leave_the_paired_change_at_zero():
    original = scans(60).assign(threshold=0.5, level=1, status="pass", perturbation="original")
    original["probability"] = np.random.default_rng(0).random(60)
    copies = original.assign(perturbation="x")
    copies.loc[:14, ["probability", "status"]] = np.nan, "fail"
    table = robustness(pd.concat([original, copies]), seed=0).query("perturbation == 'x'")
    means = table.set_index("measure")["mean"]
    assert means[["auc_change", "probability_change", "qc_failed"]].tolist() == [0, 0, 0.25]
