"""Every model of the paper, and its ablations several at a time, through the real workflow."""

import pytest

from p2p_models.config.catalogue import MODELS
from tests.workflow.running import StudyFolder

# The others are built as these are, and each job costs seconds of imports.
PAPERS = [model for model in MODELS if model not in ("resnet_gru", "resnet_lt", "vit_gru")]
LATE = {"grouping": "late", "tokenizer": "densenet", "pruned": 0.3}
BLOCKS = {"grouping": "block", "pooling": "cls", "parcel_pooling": "mean", "parcel_dropout": 0}
GRU = {"temporal": "gru", "age": "relative", "max_visits": 1, "layers": 2}


def brief(models, stage_a=(), stage_b=()):
    stages = {"stage_a": dict(stage_a, epochs=1), "stage_b": dict(stage_b, epochs=1)}
    return {"models": models, "size": "tiny", **stages}


EXPERIMENTS = {
    "every": brief(PAPERS),
    "late": brief(["sa"], LATE),
    "blocks": brief(["sl"], BLOCKS, GRU),
    "no_network": brief(["age"]),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    people = {"people": 8, "groups": {"CN": 1, "AD": 1}, "max_visits": 2, "folds": 2}
    settings = {
        "datasets": {"home": {"format": "simulated", **people}},
        "preprocessing": {"resolution": 2},
        "atlas": "harvard-oxford-65",
        "experiments": EXPERIMENTS,
    }
    return StudyFolder(tmp_path_factory.mktemp("study"), settings)


@pytest.fixture(scope="module", autouse=True)
def run(study):
    return study.run("report.html")


def test_models_share_their_backbones(run):
    # Five in `every`, and one each in `late` and `blocks`.
    assert run.jobs["stage_a"] == run.jobs["embed"] == 2 * 7


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_model_is_scored_on_each_labelled_scan(study, name):
    labels = study.table(f"experiments/{name}/labels.tsv")
    predictions = study.table(f"experiments/{name}/predictions.tsv")
    keys = ["subject", "session", "label", "fold"]
    for _, rows in predictions.groupby("model"):
        assert sorted(rows[keys].values.tolist()) == sorted(labels[keys].values.tolist())
    auc = study.table(f"experiments/{name}/metrics.tsv").query("metric == 'auc'")
    expected = {*EXPERIMENTS[name]["models"], "schedule", "regional", "metadata"}
    assert set(auc.dropna(subset="mean")["model"]) == expected


def test_no_model_passes_off_anothers_predictions(study):
    predictions = study.table("experiments/every/predictions.tsv")
    assert predictions.groupby("model")["probability"].agg(tuple).is_unique


def test_the_report_has_each_networks_cost_and_what_sets_the_experiments_apart(study):
    costs = study.table("report/costs.every.tsv").set_index("model")
    assert set(costs.index) == set(PAPERS) - {"age", "metadata"}
    assert costs.loc["sl_e2e", "flops"] == costs.loc["sl", "flops"] > 14 * costs.loc["sa", "flops"]
    rows = study.table("report/ablations.every.tsv").query("metric == 'auc'")
    settings = rows.set_index(["model", "experiment"])["settings"].to_dict()
    assert set(settings["sa", "late"].split(", ")) == {f"stage_a.{k}: {v}" for k, v in LATE.items()}
    assert "stage_b.temporal: gru" in settings["sl", "blocks"]
    assert (rows["model"] == "regional").sum() == 1
