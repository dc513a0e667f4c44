import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap, mannwhitneyu

from p2p_models.analysis.comparisons import compute_comparison_tables, paired_differences
from p2p_models.analysis.metrics import score
from tests.analysis.planted import planted


def test_a_difference_is_that_of_the_scores_at_home_and_away():
    predictions = pd.concat(
        planted(auc=auc, seed=seed, model=model, dataset=dataset)
        for seed, (model, auc) in enumerate({"sl": 0.95, "regional": 0.8, "schedule": 0.5}.items())
        for dataset in ("home", "away")
    )
    differences = paired_differences(predictions, "home", 0)
    keys = ["dataset", "aggregation", "metric"]
    scores = score(predictions, "home", 0).set_index(["model", *keys])["mean"]
    pairs = set(zip(differences["model"], differences["reference"], strict=True))
    assert len(pairs) == 4
    assert len(differences) == 4 * 3 * 4  # Folds at home; folds and ensemble away.
    for row in differences.itertuples():
        ours, theirs = (
            scores[name, row.dataset, row.aggregation, row.metric]
            for name in (row.model, row.reference)
        )
        assert row.mean == pytest.approx(ours - theirs)
    assert (differences.query("model == 'sl' and reference == 'schedule'")["ci_low"] > 0).all()


def test_the_interval_agrees_with_scipys_paired_bootstrap():
    options = {"people": 120, "folds": 1, "max_visits": 1}
    ours, theirs = planted(auc=0.85, **options), planted(auc=0.8, model="sa", **options)
    differences = paired_differences(pd.concat([ours, theirs]), "home", 0)
    found = differences.set_index("metric").loc["auc"]

    def gain(negatives, positives, axis):
        wins = [
            mannwhitneyu(scores[positives], scores[negatives], axis=axis).statistic
            for scores in (ours["probability"].to_numpy(), theirs["probability"].to_numpy())
        ]
        return (wins[0] - wins[1]) / 60**2

    classes = [np.flatnonzero(ours["label"] == label) for label in (0, 1)]
    interval = bootstrap(classes, gain, n_resamples=2000, method="percentile", rng=1)
    assert (found.ci_low, found.ci_high) == pytest.approx(interval.confidence_interval, abs=0.004)
    assert found.ci_low > 0  # Unpaired, so small a gain would be lost in the noise.


def test_a_gain_from_history_is_no_gain_at_first_visits():
    baseline = planted(model="metadata")
    with_history = baseline["probability"].where(baseline["n_visits"] == 1, baseline["label"])
    predictions = pd.concat([baseline, baseline.assign(model="sl", probability=with_history)])
    tables = compute_comparison_tables(predictions, "home", 0)
    gains = {name: table.set_index("metric").loc["auc"] for name, table in tables.items()}
    assert gains["differences"].ci_low > 0
    assert gains["differences_first_visits"][["mean", "ci_low", "ci_high"]].tolist() == [0, 0, 0]


def test_models_scored_on_other_visits_are_refused():
    with pytest.raises(ValueError, match="same visits"):
        paired_differences(pd.concat([planted(), planted(model="sa")[1:]]), "home", 0)


def test_a_dataset_of_one_class_has_no_difference_in_auc():
    predictions = pd.concat(planted(1, model=model, dataset="away") for model in ("sl", "sa"))
    differences = paired_differences(predictions, "home", 0).groupby("metric")["mean"].count()
    assert differences[["auc", "accuracy"]].tolist() == [0, 2]
