import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from p2p_models.analysis.logit_shrinkage import fit_logit_shrinkage
from p2p_models.analysis.platt import UNCHANGED, calibrate

BASE_RATE = 0.3


def simulate_predictions(count, effect, claimed_effect, rng):
    scores = rng.normal(size=count)
    truth = expit(logit(BASE_RATE) + effect * scores)
    table = {
        "subject": np.arange(count),
        "label": (rng.random(count) < truth).astype(int),
        "probability": expit(logit(BASE_RATE) + claimed_effect * scores),
        "truth": truth,
    }
    return pd.DataFrame(table)


@pytest.mark.parametrize(
    ("effect", "claimed_effect", "max_error"), [(0, 5, 0.1), (1, 5, 0.07), (1.5, 1.5, 0.07)]
)
def test_ten_validation_subjects_bring_probabilities_near_the_truth(
    effect, claimed_effect, max_error
):
    """Unshrunk, the first two are 0.38 and 0.23 from it."""
    rng = np.random.default_rng(0)
    test, errors = simulate_predictions(500, effect, claimed_effect, rng), []
    for _ in range(40):
        validation = simulate_predictions(10, effect, claimed_effect, rng)
        slope, intercept = fit_logit_shrinkage(validation, BASE_RATE)
        assert 0 < slope <= 1
        assert calibrate(BASE_RATE, slope, intercept) == pytest.approx(BASE_RATE)
        errors.append(
            np.abs(calibrate(test["probability"], slope, intercept) - test["truth"]).mean()
        )
    assert np.mean(errors) < max_error


def test_repeated_visits_add_no_evidence_and_no_visits_change_nothing():
    validation = simulate_predictions(6, 1, 5, np.random.default_rng(0))
    repeated = pd.concat([validation, validation[:2], validation[:2]], ignore_index=True)
    expected = fit_logit_shrinkage(validation, BASE_RATE)
    assert fit_logit_shrinkage(repeated, BASE_RATE) == pytest.approx(expected)
    assert fit_logit_shrinkage(validation[:0], BASE_RATE) == UNCHANGED
