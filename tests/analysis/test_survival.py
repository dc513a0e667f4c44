import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from p2p_models.analysis.cox import fit_cox
from p2p_models.analysis.horizons import horizon_tables
from p2p_models.analysis.landmarks import at_risk, count_people, landmark_people
from p2p_models.analysis.prognosis import Cox, Prognosis
from p2p_models.analysis.survival import fit_fold
from tests.analysis.followed import analyse, followed, summaries_of
from tests.analysis.plain_survival import estimate_survival


@pytest.fixture(scope="module")
def planted():
    return analyse(*followed(300))


def test_a_landmark_takes_no_later_scan_and_counts_who_leaves():
    courses = {
        "late scan": ([0, 13.5, 14.5], 30, 1),
        "early scan": ([0, 11], 30, 0),
        "converted": ([0], 12, 1),
        "lost": ([0, 6], 9, 0),
        "lost at the scan": ([0, 13], 13, 0),
        "failed first scans": ([24], 40, 1),
    }
    scans = pd.DataFrame(
        [(name, f"M{month}", month) for name, course in courses.items() for month in course[0]],
        columns=["subject", "session", "months"],
    )
    times = pd.DataFrame(
        [(name, *course[1:]) for name, course in courses.items()],
        columns=["subject", "months", "event"],
    )
    people = landmark_people(scans, times)
    rows = at_risk(people).query("landmark == 12")
    assert rows[["subject", "session", "months"]].to_numpy().tolist() == [
        ["late scan", "M13.5", 16.5],
        ["early scan", "M11", 18],
    ]
    assert count_people(people).set_index("landmark").loc[12].to_dict() == {
        **{"at_risk": 2, "converted": 1, "censored": 1},
        **{"converted_before": 1, "no_follow_up": 2, "no_scan": 1},
    }


def test_a_missing_code_is_not_taken_for_an_event():
    scans, times = followed(10)
    with pytest.raises(ValueError, match="event of 0 or 1"):
        landmark_people(scans, times.assign(event=-4))


def test_the_cox_model_agrees_with_scikit_learn_and_statsmodels():
    scans, times = followed()
    summaries = summaries_of(times.assign(session="M00"), scans) * np.arange(1, 10)
    cox = fit_cox(summaries, times["months"].to_numpy(), times["event"].to_numpy())

    pca = PCA(0.95)
    components = pca.fit_transform(StandardScaler().fit_transform(summaries))
    model = PHReg(times["months"], components, times["event"], ties="efron")
    penalty = pca.explained_variance_.sum()
    coefficients = minimize(
        lambda beta: penalty * (beta @ beta) / 2 - model.loglike(beta), np.zeros(pca.n_components_)
    ).x
    assert cox.components == pca.n_components_ < 8
    assert cox.risk(summaries) == pytest.approx(components @ coefficients, abs=1e-3)
    # Breslow's estimate: each event adds the reciprocal of the hazard that is still at risk.
    hazards, months = np.exp(components @ coefficients), times["months"].to_numpy()
    event_months = months[times["event"] == 1]
    steps = np.array([1 / hazards[months >= month].sum() for month in event_months])
    expected = [np.exp(-hazards[0] * steps[event_months <= month].sum()) for month in (12, 36)]
    assert cox.survival(summaries[0], [12, 36]) == pytest.approx(expected, abs=1e-3)


def test_a_planted_hazard_is_found(planted):
    assert (planted["c_index"]["ci_low"] > 0.65).all()
    assert (planted["auc"]["ci_low"] > 0.6).all()
    assert (planted["groups"]["p_value"] < 1e-4).all()


def test_a_shuffled_outcome_gives_chance():
    scans, times = followed(300)
    severity = scans.groupby("subject")["severity"].first()
    shuffled = severity.set_axis(np.random.default_rng(1).permutation(severity.index))
    scores = analyse(scans.assign(severity=scans["subject"].map(shuffled)), times)["c_index"]
    assert scores["mean"].to_numpy() == pytest.approx(0.5, abs=0.08)


def test_more_features_than_people_do_not_fit_noise():
    scores = analyse(*followed(60, effect=0), noise_features=200)["c_index"]
    assert (scores["ci_low"] < 0.5).all()
    assert (scores["mean"] < 0.65).all()


def test_held_out_people_have_no_bearing_on_the_model():
    scans, times = followed(60)
    rows = at_risk(landmark_people(scans, times)).query("landmark == 0")
    summaries, tested = summaries_of(rows, scans), times["subject"][:20]
    first, risks = fit_fold(rows, summaries, tested)
    held_out = rows["subject"].isin(tested).to_numpy()
    summaries[held_out] *= 100
    second, _ = fit_fold(rows.assign(event=rows["event"] | held_out), summaries, tested)
    assert risks["subject"].tolist() == tested.tolist()
    np.testing.assert_array_equal(first.landmarks[0].weights, second.landmarks[0].weights)


def test_curves_and_the_log_rank_test_agree_with_scipy_and_statsmodels(planted):
    risks = planted["risks"].query("landmark == 12")
    statistic, _ = survdiff(risks["months"], risks["event"], risks["group"].to_numpy())
    p_value = chi2.sf(statistic, 1)
    assert planted["groups"]["p_value"].iloc[-1] == pytest.approx(p_value, rel=1e-6, abs=0)
    sizes = risks.groupby(["fold", "group"]).size().unstack()
    assert (sizes["low"] - sizes["high"]).isin([0, 1]).all()

    high = risks[risks["group"] == "high"]
    months = np.unique(high["months"])
    survival = estimate_survival(high["months"], high["event"]).evaluate(months)
    curve = planted["curves"].query("landmark == 12 and group == 'high'")
    assert curve["survival"].to_numpy() == pytest.approx([1, *survival])
    assert curve["at_risk"].tolist() == [(high["months"] >= t).sum() for t in [0, *months]]


@pytest.mark.parametrize("change", [{"event": 0}, {"months": 0.0}])
def test_without_events_or_follow_up_nothing_is_estimable(change):
    scans, times = followed(30)
    tables = analyse(scans, times.assign(**change))
    assert tables["c_index"]["mean"].isna().all()
    assert tables["groups"]["p_value"].isna().all()
    assert tables["curves"].empty


def test_a_stored_prognosis_gives_the_curve_of_the_latest_landmark_reached(tmp_path):
    def cox(baseline):
        return Cox(np.zeros(2), np.array([np.log(2), 0]), np.array([6.0, 30]), baseline, 1)

    Prognosis({0: cox(np.array([0.9, 0.5])), 12: cox(np.array([0.8, 0.4]))}).save(tmp_path / "c")
    prognosis = Prognosis.load(tmp_path / "c")
    assert [prognosis.curve([1, 5], months, [6]).landmark for months in (9, 11, 60)] == [0, 12, 12]
    survival = prognosis.curve([1, 5], 0, [0, 6, 29, 30, 31]).survival
    assert survival == pytest.approx([1, 0.81, 0.81, 0.25, np.nan], nan_ok=True)
    assert Prognosis({}).curve([1, 5], 0, [6]) is None


def test_horizons_count_from_each_scan_and_find_a_risk_that_needs_history():
    scans, times = followed(400)
    noise = np.random.default_rng(1).normal(size=len(scans))
    predictions = scans.assign(
        model="sl", fold=0, probability=np.where(scans["months"] > 0, scans["severity"], noise)
    )
    tables = horizon_tables(predictions, scans, times, 0)
    auc = tables["auc"].set_index(["history", "horizon"])
    assert auc.loc[0, "mean"].to_numpy() == pytest.approx(0.5, abs=0.08)
    assert (auc.loc[12, "ci_low"] > 0.65).all()
    soon = times["months"].between(12, 21, inclusive="right") & (times["event"] == 1)
    assert auc.loc[(12, 6), "cases"] == soon.sum()
