import pandas as pd
import pytest

from p2p_models.analysis.cautions import score_cautions
from p2p_models.analysis.comparisons import paired_differences
from p2p_models.analysis.metrics import score
from tests.analysis.planted import planted

SOUND = {"sl": 0.95, "regional": 0.75, "schedule": 0.4}


def cautions(people=120, keep="label >= 0", **aucs):
    rows = pd.concat(
        planted(people, auc, seed, model=model).query(keep)
        for seed, (model, auc) in enumerate((SOUND | aucs).items())
    )
    scores = score(rows, "home", 0), paired_differences(rows, "home", 0)
    return list(score_cautions(rows, *scores, "home", ("CN", "AD")))


def test_a_sound_experiment_has_no_caution():
    assert cautions() == []


@pytest.mark.parametrize(
    ("fault", "sentence"),
    [
        ({"sl": 0.7, "regional": 0.95}, "sl does not beat regional"),
        ({"sl": 0.8, "regional": 0.8}, "sl does not clearly beat regional"),
        ({"metadata": 0.8}, "scanner and site predict the label with no image"),
        ({"schedule": 0.8}, "predict the label with no image"),
        ({"people": 8}, "too few test people in “home” (4 CN and 4 AD)"),
        ({"keep": "label == 0"}, "No fold of “home” has both classes (60 CN and 0 AD)"),
        ({"keep": "label == 0 or fold > 0"}, "Only 2 of 3 folds"),
    ],
)
def test_each_planted_fault_gets_its_sentence_and_no_other(fault, sentence):
    (found,) = cautions(**fault)
    assert sentence in found


def test_only_the_weak_network_is_named():
    chance, regional = cautions(sa=0.45)
    assert chance == "On “home”, the AUC is not clearly above chance for sa."
    assert "sa does not beat" in regional
    assert "sl" not in regional


def test_a_small_test_set_is_pointed_out():
    assert "very few test people in “home” (15 CN and 15 AD)" in cautions(30)[0]
