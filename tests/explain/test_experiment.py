import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from p2p_models.explain.experiment import explain_experiment
from p2p_models.explain.people import choose_scans
from p2p_models.files import read_tsv
from p2p_models.nn import precision
from p2p_models.training.predict import predict
from tests.explain.reports import drawn, list_blocks
from tests.training import toy

KEYS = ["subject", "session"]
PLANTED_X = (15, 31)  # mm. Parcel a lies on the right, and parcel c on the left.


@pytest.fixture(scope="module")
def out(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    explain_experiment(*trained, folder)
    return folder


def peak_x(path):
    image = nib.load(path)
    voxels = image.get_fdata()
    return (image.affine @ [*np.unravel_index(voxels.argmax(), voxels.shape), 1])[0]


def predictions(job, model):
    rows, fold = pd.concat(each["rows"] for each in job["folds"]), job["folds"][0]
    return predict(model, fold["folders"][model], rows, fold["cache"], None, None)


def test_saliency_has_each_parcel_of_each_test_scan_that_passed(out):
    table = read_tsv(out / "saliency.tsv")
    assert list(table) == ["model", "fold", "subject", "session", "parcel", "gate", "saliency"]
    assert len(table) == 3 * 38 * 3
    assert set(table.query("fold == 1")["subject"]) == {f"0{n}" for n in range(34, 43)}
    np.testing.assert_allclose(table.groupby(["model", *KEYS])["gate"].sum(), 1, atol=1e-4)


def test_saliency_adds_up_to_the_scored_log_odds_less_a_constant(trained, out):
    sums = read_tsv(out / "saliency.tsv").query("model == 'sa'").groupby(KEYS)["saliency"].sum()
    scored = predictions(trained[0], "sa").join(sums, on=KEYS, how="inner")
    assert np.ptp(scored["saliency"]) > 0.1
    assert np.ptp(logit(scored["probability"]) - scored["saliency"]) < 0.01


def test_the_classes_differ_in_the_planted_parcel_alone(out):
    differences = read_tsv(out / "class_differences.tsv").query("age_bin == 'all'")
    leading = differences.query("rank == 1").set_index("model")
    assert leading["parcel"].tolist() == ["a"] * 3
    assert (leading["ci_low"] > 0).all()
    controls = read_tsv(out / "cohort_saliency.tsv").query("label == 0 and age_bin == 'all'")
    assert (controls.query("parcel == 'a'")["saliency"].abs() < 0.01 * leading["mean"].min()).all()
    others = differences.query("rank > 1")
    assert (others["mean"].abs() < 0.2 * others["model"].map(leading["mean"])).all()
    for row in read_tsv(out / "difference_maps.tsv").query("age_bin == 'all'").itertuples():
        assert PLANTED_X[0] < peak_x(out / row.file) < PLANTED_X[1]


def test_bfloat16_gives_nearly_the_same_explanations(trained, out, tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    explain_experiment(*trained, tmp_path)
    for name, column in (("saliency", "gate"), ("rollout", "visit_weight")):
        exact, rounded = (read_tsv(folder / f"{name}.tsv")[column] for folder in (out, tmp_path))
        assert 0 < (rounded - exact).abs().max() < 0.02


def test_the_planted_parcel_leads_and_its_map_lies_on_its_side(out):
    cohort = read_tsv(out / "cohort_saliency.tsv").query("label == 1 and age_bin == 'all'")
    assert cohort.query("rank == 1")["parcel"].tolist() == ["a"] * 3
    maps = read_tsv(out / "maps.tsv").query("label == 1 and age_bin == 'all'")
    assert maps["group"].tolist() == ["../AD"] * 3
    for row in maps.itertuples():
        assert PLANTED_X[0] < peak_x(out / row.file) < PLANTED_X[1]
        a, b, c = cohort[cohort["model"] == row.model].set_index("parcel")["saliency"][[*"abc"]]
        line = nib.load(out / row.file).get_fdata()[[31, 35, 42, 50, 58, 62], 45, 44]
        np.testing.assert_allclose(line, [0, a, 0, b, b + c, c], atol=1e-6)


def test_restoring_the_planted_parcel_matters_more_than_restoring_any(out):
    table = read_tsv(out / "faithfulness.tsv")
    gains = table.query("measure == 'gain_over_random' and ranking == 'saliency' and restored == 1")
    assert len(gains) == 3
    assert (gains["ci_low"] > 0).all()
    assert read_tsv(out / "faithfulness_test.tsv")["passed"].tolist() == [True] * 9


def test_rollout_is_of_the_named_people_and_of_the_predictions_that_were_scored(trained, out):
    table = read_tsv(out / "rollout.tsv")
    assert set(table["subject"]) == {"025", "040"}
    np.testing.assert_allclose(table.groupby(["model", "subject"])["visit_weight"].sum(), 1, 1e-4)
    for model, own in table.groupby("model"):
        scored = own[KEYS].merge(predictions(trained[0], model))
        np.testing.assert_allclose(own["probability"], scored["probability"], atol=1e-4)


def test_a_parcels_rollout_lies_in_it_and_is_the_product_of_its_three_weights(out):
    gates = read_tsv(out / "saliency.tsv").query("parcel == 'a'")
    visits = read_tsv(out / "rollout.tsv").query("model != 'pl'").merge(gates)
    assert len(visits) == 8
    for visit in visits.itertuples():
        image = nib.load(out / visit.file)
        x = image.affine[0, 0] * np.arange(image.shape[0]) + image.affine[0, 3]
        inside = image.get_fdata()[(PLANTED_X[0] < x) & (x < PLANTED_X[1])].sum() / 512
        # Parcel a has 2 of the 10 tokens, and shares no patch.
        assert inside == pytest.approx(visit.visit_weight * visit.gate * 2 / 10, rel=0.02)


def test_the_report_draws_every_part(trained, out):
    exhibits = drawn("explain", out, trained[0]["derivatives"])
    assert {"saliency-maps", "saliency-ranks", "faithfulness", "fold-agreement"} <= set(exhibits)
    assert set(exhibits["rollout"].data["model"]) == {"sl", "pl"}
    assert exhibits["leading-parcels"].shown.iloc[0, 1:].str.startswith("a: +").all()


@pytest.mark.parametrize("auc_ci_low", [0.5, np.nan])
def test_the_report_shows_no_anatomy_for_a_model_at_chance(trained, out, auc_ci_low):
    blocks = list_blocks("explain", out, trained[0]["derivatives"], auc_ci_low=auc_ci_low)
    names = {block.name.split(".")[0] for block in blocks if hasattr(block, "name")}
    assert names == {"faithfulness", "faithfulness-test"}
    assert "No parcels or maps are shown for sa, sl and pl" in blocks[2].text


def test_by_default_a_few_early_scans_of_both_classes_are_rolled_out():
    rows = toy.draw_rows(visits=5)
    rows = rows[(rows["subject"] >= "038") | (rows["session"] == "v0")]
    chosen = choose_scans(rows, None, seed=0)
    assert chosen.groupby("label")["subject"].nunique().tolist() == [1, 2]
    assert chosen["session"].tolist() == ["v0", "v1", "v2"] * 3
    assert choose_scans(rows, [], seed=0).empty


def test_unlabelled_visits_stay_in_histories_and_probabilities_have_the_prior(
    trained, out, tmp_path
):
    job, files = trained
    folds = []
    for fold in job["folds"]:
        is_scored = fold["rows"]["subject"].duplicated()
        rows = fold["rows"].assign(
            weight=is_scored * 1.0, label=fold["rows"].label.where(is_scored)
        )
        subjects = fold["training_rows"].query("label == 1")["subject"].unique()
        training = fold["training_rows"][~fold["training_rows"]["subject"].isin(subjects[3:])]
        folds.append(fold | {"rows": rows, "training_rows": training})
    explain_experiment(job | {"folds": folds}, files, tmp_path)

    saliency, all_visits = (read_tsv(directory / "saliency.tsv") for directory in (tmp_path, out))
    expected = all_visits[all_visits["session"] == "v1"].reset_index(drop=True)
    pd.testing.assert_frame_equal(saliency, expected)
    rollout = read_tsv(tmp_path / "rollout.tsv").query("model == 'sl'")
    paired = rollout.merge(predictions(job, "sl"), on=KEYS, suffixes=("", "_as_trained"))
    shifts = logit(paired["probability"]) - logit(paired["probability_as_trained"])
    assert shifts.tolist() == pytest.approx([np.log(3 / 12)] * 2, abs=1e-3)
