import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from p2p_models.analysis.metadata import with_metadata
from p2p_models.errors import StudyError
from p2p_models.files import read_json, write_json
from p2p_models.training.baselines import fit_baseline
from p2p_models.training.features import regional_features, schedule_features
from p2p_models.training.predict import predict
from tests.training import toy

ROWS = toy.draw_rows(60, 20, 60, visits=3)
TEST = toy.with_role(ROWS, "test")
PARCELS = list("abcdef")


def parcel_table(seed, rows=ROWS, shift=0.0, drift=0.0):
    """People differ by 1 in each parcel, and scans by 0.1. Label 1 shifts or drifts parcel a."""
    random = np.random.default_rng(seed)
    people = rows["subject"].astype(int)
    values = random.normal(20, 1, (people.max() + 1, 6))[people]
    values += random.normal(0, 0.1, values.shape)
    values[:, 0] += rows["label"] * (shift + drift * rows["months"] / 12)
    return rows[["subject", "session"]].assign(**dict(zip(PARCELS, values.T, strict=True)))


NO_VOLUMES = parcel_table(0).assign(**dict.fromkeys(PARCELS, np.nan))


def fit_and_predict(model, folder, volumes, intensities, rows=ROWS, recipe="fast"):
    fit_baseline(model, rows, volumes, intensities, recipe, folder)
    return predict(model, folder, toy.with_role(rows, "test"), None, volumes, intensities)


def auc(table):
    return roc_auc_score(table["label"], table["probability"])


@pytest.mark.parametrize(
    ("volumes", "intensities"),
    [(parcel_table(0, shift=-4), parcel_table(1)), (NO_VOLUMES, parcel_table(1, shift=-4))],
)
def test_regional_finds_a_planted_volume_or_intensity(tmp_path, volumes, intensities):
    shuffled = intensities.sample(frac=1, random_state=0)
    assert auc(fit_and_predict("regional", tmp_path, volumes, shuffled)) > 0.95


def test_regional_finds_a_planted_rate_only_from_the_second_visit(tmp_path):
    table = fit_and_predict("regional", tmp_path, parcel_table(0, drift=-1), parcel_table(1))
    assert auc(table[table["n_visits"] > 1]) > 0.95
    assert 0.3 < auc(table[table["n_visits"] == 1]) < 0.7


def test_schedule_shows_that_the_number_of_visits_gives_the_label_away(tmp_path):
    rows = toy.draw_rows(visits=6).query("label == 0 or months < 24")
    table = fit_and_predict("schedule", tmp_path, None, None, rows.assign(age=70.0))
    assert auc(table) == pytest.approx(4 / 6 + 0.5 * 2 / 6)  # The first two visits tie.


def test_the_stored_coefficients_predict_as_scikit_learn_does(tmp_path):
    rows = ROWS.query("label == 0 or months < 24")
    tables = parcel_table(0, shift=-1), parcel_table(1)
    table = fit_and_predict("regional", tmp_path, *tables, rows)
    penalty = read_json(tmp_path / "model.json")["penalty"]
    peer = make_pipeline(
        StandardScaler(),
        FunctionTransformer(lambda x: np.column_stack([x[:, :-3], 10 * x[:, -3:]])),
        LogisticRegression(alpha=penalty, class_weight="balanced", max_iter=2000),
    )
    train, test = (toy.with_role(rows, role) for role in ("train", "test"))
    x_train, x_test = (
        regional_features(r, *tables).join(schedule_features(r)) for r in (train, test)
    )
    expected = peer.fit(x_train, train["label"]).predict_proba(x_test)[:, 1]
    np.testing.assert_allclose(table["probability"], expected, atol=1e-3)


def test_regional_reads_age_as_well_as_age_alone_does_among_many_parcels(tmp_path):
    rows = ROWS.assign(age=ROWS["age"] + 8 * ROWS["label"])
    noise = pd.DataFrame(np.random.default_rng(0).normal(20, 1, (len(rows), 69))).add_prefix("p")
    table = rows[["subject", "session"]].join(noise)
    regional, age = (
        auc(fit_and_predict(model, tmp_path / model, table, table, rows))
        for model in ("regional", "age")
    )
    assert regional > age - 0.02 > 0.75


def test_a_regional_model_stored_without_age_predicts_from_the_parcels_alone(tmp_path):
    coefficients = {"intensity: a": 0.1, "change in intensity: a": 0.0}
    record = {"format": 1, "model": "regional", "volumes": False, "threshold": 0.5}
    write_json(record | {"intercept": -2, "coefficients": coefficients}, tmp_path / "model.json")
    intensities = TEST[["subject", "session"]].assign(a=30.0)
    table = predict("regional", tmp_path, TEST, None, None, intensities)
    assert table["probability"].to_numpy() == pytest.approx(1 / (1 + np.exp(-1)))


def test_a_rate_of_change_worked_by_hand():
    rows = toy.draw_rows(2, 0, 0, visits=3)[:4]
    features = regional_features(rows, None, rows[["subject", "session"]].assign(a=[5, 3, 1, 9]))
    assert features["change in intensity: a"].tolist() == pytest.approx([0, -1.6, -4 / 2.125, 0])


@pytest.mark.parametrize("model", ["schedule", "regional"])
def test_neither_test_people_nor_later_visits_have_a_say(tmp_path, model):
    tables = parcel_table(0, shift=-1), parcel_table(1)
    whole = fit_and_predict(model, tmp_path / "a", *tables)
    rows = ROWS.query("role != 'test' or months < 24")
    early = fit_and_predict(model, tmp_path / "b", *tables, rows)
    assert toy.stored(tmp_path / "a") == toy.stored(tmp_path / "b")
    pd.testing.assert_frame_equal(early, whole[whole["n_visits"] < 3].reset_index(drop=True))


@pytest.mark.parametrize(("recipe", "picked"), [("fast", True), ("paper", False)])
def test_only_the_fast_recipe_picks_a_threshold(tmp_path, recipe, picked):
    table = fit_and_predict("regional", tmp_path, parcel_table(0), parcel_table(1), recipe=recipe)
    assert (table["threshold"] != 0.5).all() == picked


def test_two_training_people_and_no_validation_are_enough(tmp_path):
    tables = parcel_table(0), parcel_table(1)
    table = fit_and_predict("regional", tmp_path, *tables, toy.draw_rows(2, 0, 20))
    assert table["probability"].between(0, 1).sum() == 20
    assert not read_json(tmp_path / "model.json")["enough_validation"]


def test_scans_without_what_the_model_was_fitted_on_are_refused(tmp_path):
    volumes, intensities = parcel_table(0), parcel_table(1)
    fit_baseline("regional", ROWS, volumes, intensities, "fast", tmp_path)
    with pytest.raises(StudyError, match="needs parcel volumes, which 180 of 180 scans lack"):
        predict("regional", tmp_path, TEST, None, NO_VOLUMES, intensities)
    with pytest.raises(StudyError, match="another atlas"):
        predict("regional", tmp_path, TEST, None, volumes.drop(columns="a"), intensities)


def test_age_alone_ranks_visits_by_age(tmp_path):
    table = fit_and_predict("age", tmp_path, None, None, ROWS.assign(age=ROWS.age + 9 * ROWS.label))
    assert auc(table) == roc_auc_score(TEST["label"], TEST["age"] + 9 * TEST["label"])


def test_metadata_finds_a_confounded_site_and_takes_a_new_one_as_not_recorded(tmp_path):
    site = ROWS["label"].map({0: "north", 1: "south"})
    scans = ROWS.assign(site=site, sex="F", manufacturer=None, field_strength=np.nan)
    assert auc(fit_and_predict("metadata", tmp_path, None, None, with_metadata(ROWS, scans))) == 1
    new, unknown = (
        predict("metadata", tmp_path, with_metadata(TEST, scans.assign(site=name)), *[None] * 3)
        for name in ("east", None)
    )
    pd.testing.assert_frame_equal(new, unknown)
