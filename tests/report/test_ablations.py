from dataclasses import replace

import pytest

from p2p_models.report.sections import ablations
from tests.report import made_up


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two experiments that differ from the first in one thing each, and one with other labels."""
    folder = tmp_path_factory.mktemp("study")
    clinic = made_up.dataset(folder, "clinic", 48)
    plain = made_up.experiment(folder, "plain", clinic)
    weaker = made_up.experiment(folder, "slow", clinic, skills=made_up.SKILL | {"sl": 0.5})
    experiments = [
        plain,
        replace(weaker, overrides=("stage_b.lr: 0.0042",)),
        replace(plain, name="coarse", atlas=replace(made_up.ATLAS, name="lobes")),
        replace(plain, name="fewer", labels=plain.labels[1:]),
    ]
    return made_up.study([clinic], experiments)


def test_each_row_names_what_sets_its_model_apart(study):
    (table,) = ablations.blocks(study)
    assert table.shown.iloc[:, :3].to_numpy().tolist() == [
        ["sa", "plain", "atlas: toy-atlas"],
        ["sa", "slow", "atlas: toy-atlas"],
        ["sa", "coarse", "atlas: lobes"],
        ["sl", "plain", "atlas: toy-atlas"],
        ["sl", "slow", "atlas: toy-atlas, stage_b.lr: 0.0042"],
        ["sl", "coarse", "atlas: lobes"],
        ["regional", "plain", "atlas: toy-atlas"],
        ["regional", "coarse", "atlas: lobes"],
        ["schedule", "plain", "–"],
    ]


def test_each_row_has_its_own_experiments_score(study):
    (table,) = ablations.blocks(study)
    shown = table.shown.set_index(["Model", "Experiment"])["AUC"]
    assert shown["sl", "plain"] != shown["sl", "slow"]
    for experiment in study.experiments[:3]:
        (auc,) = experiment.metrics.query("model == 'sl' and metric == 'auc'").itertuples()
        assert (
            shown["sl", experiment.name] == f"{auc.mean:.3f} ({auc.ci_low:.3f}–{auc.ci_high:.3f})"
        )
