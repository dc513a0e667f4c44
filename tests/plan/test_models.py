"""Which jobs the models share, and which a change runs again."""

import subprocess
import sys

import pandas as pd
import pytest
import yaml

from p2p_models.config.catalogue import MODELS, NETWORKS
from p2p_models.errors import StudyError
from p2p_models.shipped import ROOT
from tests.plan.tables import plan_of, table_dataset, write_table

EVERY = {"models": list(MODELS), "dataset": "a"}
PARCEL = {"sa", "sl", "pl", "pl_b"}
VIT = {"vit", "vit_gru", "vit_lt"}
HISTORY = {model for model, network in NETWORKS.items() if network.level}


@pytest.fixture
def planned(tmp_path):
    for name in "ab":
        write_table(tmp_path / name)
    datasets = {name: table_dataset(tmp_path / name, cohort=name) for name in "ab"}
    return lambda **entries: plan_of(tmp_path, datasets=datasets, experiments=entries).experiments


def retrained(before, after):
    return {m for m in NETWORKS if before.trained(m, 1).digest != after.trained(m, 1).digest}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"test_on": ["b"]}, set()),
        ({"stage_b": {"lr": 0.1}}, HISTORY - {"sl_e2e"}),
        ({"stage_b": {"age": "none"}}, HISTORY),
        ({"stage_b": {"temporal": "gru"}}, {"sl", "pl", "sl_e2e"}),
        ({"stage_a": {"parcel_dropout": 0}}, PARCEL),
        ({"stage_a": {"grouping": "block"}}, PARCEL | {"sl_e2e"}),
        ({"atlas": "neuromorphometrics"}, PARCEL | {"sl_e2e"}),
        ({"stage_a": {"pooling": "cls"}}, PARCEL | {"sl_e2e"} | VIT),
        ({"stage_a": {"lr": 0.1}}, set(NETWORKS)),
    ],
)
def test_a_change_trains_again_the_models_that_it_bears_on(planned, change, expected):
    assert retrained(*planned(before=EVERY, after=EVERY | change).values()) == expected


@pytest.mark.parametrize(
    ("models", "backbones"),
    [
        (["densenet_lt", "densenet121", "densenet_gru"], ["densenet121"]),
        (["pl_b", "vit_lt"], ["sa", "vit"]),
        (["sl_e2e"], ["sl_e2e"]),
        (["age", "metadata"], []),
    ],
)
def test_only_the_backbones_that_are_needed_are_trained(planned, models, backbones):
    experiment = planned(e=EVERY | {"models": models})["e"]
    assert list(experiment.backbones) == backbones
    assert len(set(experiment.predict_files("a")["caches"])) == 2 * len(backbones)


def test_a_corrected_sex_fits_metadata_again_and_trains_no_network(planned, tmp_path):
    before = planned(e=EVERY)["e"]
    table = tmp_path / "a/scans.csv"
    pd.read_csv(table, dtype=str).assign(sex="F").to_csv(table, index=False)
    after = planned(e=EVERY)["e"]
    assert not retrained(before, after)
    assert before.baselines.digest != after.baselines.digest


def test_every_network_starts_from_its_own_kind_in_the_same_fold(planned):
    first, child = planned(first=EVERY, child=EVERY | {"init_from": "first"}).values()
    for model in NETWORKS:
        backbone = child.backbones.get(model)
        files = backbone.files(1) if backbone else child.stage_b_files(model, 1)
        assert files["parent"] == [first.model_file(model, 1)]


def test_a_backbone_that_the_parent_lacks_is_not_trained_afresh_in_silence(planned):
    with pytest.raises(StudyError, match="'first' trains no vit to start from"):
        planned(first={"dataset": "a"}, e=EVERY | {"models": ["vit_lt"], "init_from": "first"})


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"models": ["vit"], "analyses": ["confounds"]}, "Add one of sa, sl, pl"),
        ({"models": ["sl_e2e"], "analyses": ["robustness"]}, "Add one of sa, sl, pl"),
        ({"models": ["pl_b"], "analyses": ["explain"]}, "Add one of sa, sl, pl"),
        ({"stage_a": {"grouping": "random"}, "analyses": ["explain"]}, "stage_a.grouping: random"),
        ({"stage_b": {"max_visits": 2}, "analyses": ["explain"]}, "stage_b.max_visits: 2"),
        ({"stage_b": {"temporal": "gru", "pooling": "cls"}}, "leave out `pooling`"),
    ],
)
def test_what_a_variant_cannot_do_is_refused_before_any_job(planned, entry, message):
    with pytest.raises(StudyError, match=message):
        planned(e=EVERY | entry)


def test_the_ablations_differ_from_each_other_and_share_what_they_can(tmp_path):
    settings = yaml.safe_load((ROOT / "config/ablations.yaml").read_text())
    write_table(tmp_path / "a")
    settings |= {"output": tmp_path / "results", "datasets": {"a": table_dataset(tmp_path / "a")}}
    plans = plan_of(tmp_path, **settings).experiments.values()
    jobs = [plan.trained(model, 0).digest for plan in plans for model in plan.settings.networks]
    assert len(set(jobs)) == len(jobs)
    assert len({each.digest for plan in plans for each in plan.backbones.values()}) == 17


def test_listing_the_models_loads_no_torch():
    code = "import sys, p2p_models.config.catalogue; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
