from pathlib import Path

import pytest
import yaml

from p2p_models.config.experiment import resolve_experiments
from p2p_models.config.load import load_study
from p2p_models.errors import StudyError
from p2p_models.plan.jacobian import check_warp
from tests.plan.tables import plan_of, table_dataset, write_table

PAPER = {"recipe": "paper"}
ABLATED = {"stage_a": {"jacobian": False}, "models": ["vit"]}


@pytest.fixture
def plan_experiment(tmp_path):
    def plan(experiment, preprocessing=None, dataset=None):
        write_table(tmp_path / "a")
        return plan_of(
            tmp_path,
            datasets={"a": dataset or table_dataset(tmp_path / "a")},
            preprocessing=preprocessing or {},
            experiments={"e": experiment},
        ).experiments["e"]

    return plan


@pytest.mark.parametrize("experiment", [PAPER, ABLATED])
@pytest.mark.parametrize("warp", [{}, {"knot_spacing": 5}, {"registration": "ants"}])
def test_a_tight_warp_without_the_jacobian_is_rejected(plan_experiment, experiment, warp):
    with pytest.raises(StudyError, match=r"experiments\.e: .*knot_spacing: 10"):
        plan_experiment(experiment, warp)


@pytest.mark.parametrize(
    ("experiment", "warp"),
    [
        (PAPER, {"knot_spacing": 10}),
        (PAPER, {"registration": "fsl"}),
        (PAPER, {"registration": "affine"}),
        (PAPER | {"stage_a": {"jacobian": True}}, {}),
        (PAPER | {"models": ["age"]}, {}),
        (ABLATED | {"allow_tight_warp": True}, {}),
    ],
)
def test_other_combinations_are_planned(plan_experiment, experiment, warp):
    assert plan_experiment(experiment, warp).metrics.digest


def test_only_given_mni_scans_and_phantoms_have_no_jacobian(plan_experiment, tmp_path):
    def is_available(dataset, **experiment):
        backbone = plan_experiment(experiment, dataset=dataset).backbones["sa"]
        return backbone.jobs[0]["jacobian_available"]

    assert is_available(table_dataset(tmp_path / "a", input="stripped"))
    assert is_available({"format": "simulated", "people": 20, "folds": 2}, **PAPER)
    assert not is_available(table_dataset(tmp_path / "a", input="mni"), **PAPER)
    assert not is_available({"format": "phantom", "samples": 20, "folds": 2}, task="atr_vs_cn")


@pytest.mark.parametrize(
    ("experiment", "key"),
    [
        ({"dataset": "raw", "init_from": "first"}, "init_from"),
        ({"dataset": "mni", "test_on": ["raw"]}, "test_on"),
    ],
)
def test_training_on_mni_scans_does_not_drop_the_jacobian_of_tightly_warped_ones(
    tmp_path, experiment, key
):
    datasets = {}
    for kind in ("mni", "raw"):
        write_table(tmp_path / kind)
        datasets[kind] = table_dataset(tmp_path / kind, input=kind, cohort=kind)
    experiments = {"first": {"dataset": "mni"}, "e": experiment}
    with pytest.raises(StudyError, match=f"images of 'raw'.*remove `{key}`"):
        plan_of(tmp_path, datasets=datasets, experiments=experiments)
    plan_of(
        tmp_path, datasets=datasets, experiments=experiments, preprocessing={"knot_spacing": 10}
    )


@pytest.mark.parametrize("name", ["paper", "ablations"])
def test_the_paper_s_configs_have_the_paper_s_warp(name):
    path = Path(__file__).parents[2] / "config" / f"{name}.yaml"
    study = load_study(yaml.safe_load(path.read_text()))
    assert study.preprocessing.finest_knots == 10
    for experiment in resolve_experiments(study).values():
        check_warp(experiment, study)
