"""The sections on calibration, differences, survival, horizons and confounds."""

from dataclasses import replace
from io import BytesIO

import pandas as pd
import pytest

from p2p_models.analysis.calibration import calibration_tables
from p2p_models.analysis.comparisons import compute_comparison_tables
from p2p_models.analysis.horizons import horizon_tables
from p2p_models.files import write_tables
from p2p_models.report.blocks import Cautions, Figure, Paragraph, Table
from p2p_models.report.sections import calibration, comparisons, confounds, horizons, survival
from tests.analysis.confounded import analysed, confounded
from tests.analysis.followed import analyse, followed
from tests.report import made_up

SECTIONS = (calibration, comparisons, confounds, horizons, survival)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    home = made_up.dataset(folder, "home", 40)
    return made_up.study([home], [made_up.experiment(folder, "trial", home)])


@pytest.fixture
def shown(study, tmp_path):
    """The blocks of a section whose product has these tables."""

    def blocks(section, tables):
        write_tables(tables, tmp_path)
        products = {section.__name__.rpartition(".")[2]: tmp_path}
        experiments = [replace(study.experiments[0], products=products)]
        return list(section.blocks(replace(study, experiments=experiments)))

    return blocks


def of_kind(blocks, kind):
    return [block for block in blocks if isinstance(block, kind)]


def named(blocks, name):
    return next(b for b in blocks if getattr(b, "name", "").startswith(f"{name}."))


def said(blocks):
    return " ".join(sentence for block in of_kind(blocks, Cautions) for sentence in block.sentences)


@pytest.mark.parametrize("section", SECTIONS)
def test_an_analysis_that_was_not_asked_for_has_no_section(study, section):
    experiments = [replace(study.experiments[0], products={})]
    assert not list(section.blocks(replace(study, experiments=experiments)))


def test_each_difference_is_shown_with_its_sign_beside_its_models(study, shown):
    tables = compute_comparison_tables(study.experiments[0].predictions, "home", 0)
    table = named(shown(comparisons, tables), "differences").shown
    row = table[(table["Against"] == "schedule") & table["Model"].str.startswith("sl")].iloc[0]
    for visits, name in (("all", "differences"), ("first", "differences_first_visits")):
        query = "model == 'sl' and reference == 'schedule' and metric == 'auc'"
        (gain,) = tables[name].query(query).itertuples()
        expected = f"{gain.mean:+.3f} ({gain.ci_low:+.3f} to {gain.ci_high:+.3f})"
        assert row[f"AUC,\n{visits} visits"] == expected


@pytest.mark.parametrize("calibrated", [True, False])
def test_probabilities_that_were_not_calibrated_are_not_called_so(study, shown, calibrated):
    predictions = study.experiments[0].predictions
    parameters = predictions[["model", "fold"]].drop_duplicates()
    parameters = parameters.assign(slope=1.0, intercept=0.0, calibrated=calibrated)
    blocks = shown(calibration, calibration_tables(predictions, parameters, 0))
    assert ("Calibrated" in named(blocks, "brier").shown) == calibrated
    assert ("too few validation people" in said(blocks)) != calibrated


def test_kaplan_meier_curves_carry_the_numbers_at_risk(shown):
    tables = analyse(*followed(80))
    drawing = named(shown(survival, tables), "kaplan-meier").drawing
    drawing.savefig(BytesIO(), format="svg")
    first, second = drawing.axes[:2]
    risks = tables["risks"].query("landmark == 0")
    expected = [
        str((risks["months"][risks["group"] == group] >= month).sum())
        for group in ("low", "high")
        for month in first.get_xticks()
    ]
    assert [text.get_text() for text in first.texts if text.get_text().isdigit()] == expected
    assert [text.get_text() for text in second.texts] == ["Not estimable"]


def test_survival_shows_predicted_against_observed_risk(shown):
    tables = analyse(*followed(80))
    blocks = shown(survival, tables)
    expected = tables["calibration"].query("horizon == 36 and landmark == 0").set_index("group")
    row = named(blocks, "survival-calibration").shown.iloc[0]
    assert row["Predicted risk"] == f"{expected.loc['all', 'predicted']:.2f}"
    assert row["Observed risk"].startswith(f"{expected.loc['all', 'observed']:.2f} (")
    assert row["Calibration slope"].startswith(f"{tables['calibration_slope']['mean'][0]:.2f} (")
    line = named(blocks, "survival-calibration-curves").drawing.axes[0].lines[-1]
    assert line.get_xydata() == pytest.approx(expected[["predicted", "observed"]][1:].to_numpy())


def test_a_cohort_in_which_nobody_converts_still_gets_its_sections(shown):
    scans, times = followed(20)
    times = times.assign(event=0)
    predictions = scans.assign(model="sl", fold=0, probability=0.5)
    for section, tables in {
        survival: analyse(scans, times),
        horizons: horizon_tables(predictions, scans, times, 0),
    }.items():
        blocks = shown(section, tables)
        assert of_kind(blocks, Paragraph)[-1].text.startswith("Not estimable")
        assert not of_kind(blocks, Figure)


def test_horizons_are_drawn_against_history(shown):
    scans, times = followed(80)
    predictions = scans.assign(model="sl", fold=0, probability=scans["severity"])
    tables = horizon_tables(predictions, scans, times, 0)
    line = named(shown(horizons, tables), "horizons").drawing.axes[-1].lines[0]
    expected = tables["auc"].query("horizon == 36").dropna(subset="mean")
    drawn = pd.DataFrame(line.get_xydata()).dropna()
    assert drawn.to_numpy().tolist() == expected[["history", "mean"]].to_numpy().tolist()


def test_over_correction_is_a_caution_and_chance_is_shown(shown):
    tables = analysed(*confounded(8))
    probes = tables["probes"]
    (place,) = probes.query("target == 'sex' and metric == 'auc' and features == 'after'").index
    columns = ["mean", "ci_low", "ci_high", "chance", "verdict"]
    probes.loc[place, columns] = 0.14, 0.1, 0.2, 0.5, "over-corrected"
    blocks = shown(confounds, tables)
    row = named(blocks, "confound-probes").shown.set_index(["Probe for", "Score"]).loc["Sex", "AUC"]
    assert row.tolist() == ["0.50", "not estimable", "0.14 (0.10–0.20), over-corrected"]
    assert "probe for sex is clearly worse than chance" in said(blocks)
    assert all(table.shown.notna().all(axis=None) for table in of_kind(blocks, Table))
    named(blocks, "embeddings").drawing.savefig(BytesIO(), format="svg")
