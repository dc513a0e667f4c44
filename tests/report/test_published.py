from dataclasses import replace

import pytest

from p2p_models.config.catalogue import NETWORKS
from p2p_models.config.dataset import DatasetSettings
from p2p_models.files import read_tsv
from p2p_models.parcels.atlases import describe
from p2p_models.report import published
from p2p_models.report.blocks import Table
from p2p_models.report.sections import answer
from tests.report import made_up

MCI = {"classes": ("sMCI", "pMCI")}
AS_IN_THE_PAPER = {"recipe": "paper", "size": "base", "atlas": describe("harvard-oxford")}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    home, other = (made_up.dataset(folder, name, 24, 1) for name in ("home", "other"))
    return made_up.study([home, other], [made_up.experiment(folder, "first", home, other)])


def beside(study, formats=("adni", "aibl"), on="home", **changes):
    """The tables for a second experiment, which differs from the first by `changes`."""
    datasets = [replace(d, format=name) for d, name in zip(study.datasets, formats, strict=True)]
    first = study.experiments[0]
    second = replace(first, name="second", **changes)
    study = replace(study, datasets=datasets, experiments=[first, second])
    return list(published.tables(study, second, on))


@pytest.mark.parametrize(
    ("changes", "aucs"),
    [
        ({}, {"sa": 0.9118, "sl": 0.9484}),
        (MCI, {"sa": 0.7889, "sl": 0.8596}),
        (MCI | {"init_from": "first"}, {"sa": 0.8019, "sl": 0.8596}),
        ({"on": "other"}, {"sa": 0.9122, "sl": 0.9058}),
        ({"dataset": "other", "on": "other"}, {"sa": 0.7957, "sl": 0.9089}),
        ({"dataset": "other", "on": "other", "init_from": "first"}, {"sa": 0.9355, "sl": 0.9089}),
        ({"formats": ("nifd", "aibl"), "classes": ("CN", "FTD")}, {"sa": 0.8686, "sl": 0.9001}),
    ],
)
def test_each_model_gets_the_row_that_was_trained_and_tested_like_it(study, changes, aucs):
    (table,) = beside(study, **changes)
    auc = table.data.query("metric == 'auc'").set_index("model")
    assert auc["published_mean"].to_dict() == aucs
    ours = study.experiments[0].metrics.set_index(["dataset", "aggregation", "metric", "model"])
    place = changes.get("on", "home"), "folds", "auc", "sl"
    assert auc.loc["sl", "mean"] == ours.loc[place, "mean"]


@pytest.mark.parametrize(
    "changes",
    [
        {"formats": ("table", "aibl")},
        {"formats": ("simulated", "aibl")},
        {"formats": ("miriad", "aibl"), "on": "other"},
        {"formats": ("aibl", "adni")} | MCI,
        {"formats": ("oasis3", "aibl"), "dataset": "other", "on": "other", "init_from": "first"},
        {"classes": ("MCI", "AD")},
    ],
)
def test_nothing_is_shown_for_what_the_paper_did_not_do(study, changes):
    assert not beside(study, **changes)


def test_a_table_that_names_its_cohort_is_compared_among_the_results(study):
    home, other = study.datasets
    named = replace(study, datasets=[replace(home, settings=DatasetSettings(cohort="ADNI")), other])
    ours, theirs, _ = (block for block in answer.blocks(named) if isinstance(block, Table))
    assert (ours.name, theirs.name) == ("scores.first.home", "published.first.home")
    assert theirs.shown["Balanced accuracy,\npublished"].tolist() == [
        "0.842 ± 0.038",
        "0.892 ± 0.022",
    ]


def test_every_difference_from_the_paper_is_named(study):
    papers = replace(study, preprocessing=made_up.Preprocessing(registration="fsl"))
    (same,) = beside(papers, **AS_IN_THE_PAPER)
    assert "Unlike" not in same.caption
    assert not same.warning

    (table,) = beside(study, **MCI, horizon_months=36, overrides=("stage_a.lr: 0.1",))
    for difference in ("recipe: fast", "registration: bspline", "stage_a.lr: 0.1", "start from"):
        assert difference in table.caption
    assert "within 36 months here, and at any time in the paper" in table.warning


def test_the_rows_are_those_of_real_models_and_of_the_table():
    assert set(published.ROWS) <= set(NETWORKS)
    assert set(published.ROWS.values()) <= set(read_tsv(published.TABLE_1)["row"])
