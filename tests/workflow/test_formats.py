"""Every format, from a generated download to labels and folds through the real workflow."""

import yaml

from p2p_models.config.load import load_study
from p2p_models.plan.study import Plan
from tests.cohorts.downloads import DOWNLOADS, planted_labels
from tests.workflow.running import ROOT, StudyFolder

FORMATS = {
    "table": "smci_vs_pmci",
    "bids": "smci_vs_pmci",
    "adni": "smci_vs_pmci",
    "aibl": "ad_vs_cn",
    "miriad": "ad_vs_cn",
    "nifd": "ftd_vs_cn",
    "oasis2": "ad_vs_cn",
    "oasis3": "ad_vs_cn",
}


def test_every_format_reaches_labels_and_folds(tmp_path):
    downloads = {name: DOWNLOADS[name](tmp_path / name) for name in FORMATS}
    settings = {
        "datasets": {name: found.settings | {"folds": 2} for name, found in downloads.items()},
        "experiments": {
            name: {"dataset": name, "task": task, "horizon_months": None}
            for name, task in FORMATS.items()
        },
    }
    study = StudyFolder(tmp_path, settings)
    run = study.run("cohort", cores=1)
    for name, download in downloads.items():
        scans = study.table(f"datasets/{name}/scans.tsv")
        assert set(scans.source) == {*download.used, *download.excluded}
        assert f"Dataset {name}: {len(scans)} images found, {len(download.used)} used" in run.text
        used = scans.loc[scans.status == "used", ["subject", "session", "source"]]
        labels = study.table(f"experiments/{name}/labels.tsv").merge(used)
        assert labels.set_index("source").label.to_dict() == planted_labels(download, FORMATS[name])
        tested = study.table(f"datasets/{name}/folds.tsv").query("role == 'test'")
        assert sorted(tested.subject) == sorted(set(used.subject))
        assert labels.fold.equals(labels.subject.map(tested.set_index("subject").fold))


def test_the_papers_study_needs_only_its_paths(tmp_path):
    settings = yaml.safe_load((ROOT / "config/paper.yaml").read_text())
    downloads = {name: DOWNLOADS[name](tmp_path / name, each=5) for name in settings["datasets"]}
    for name, dataset in settings["datasets"].items():
        dataset.update({key: downloads[name].settings[key] for key in ("root", "tables")})
    plan = Plan(load_study(settings | {"output": tmp_path / "results"}))
    assert set(downloads) == {"adni", "aibl", "miriad", "nifd"}
    assert plan.study.preprocessing.registration == "fsl"
    for experiment in plan.experiments.values():
        assert experiment.settings.recipe == "paper"
        if experiment.settings.task != "smci_vs_pmci":
            assert experiment.settings.changed_diagnosis == "keep"
        assert len(experiment.backbones["sa"].jobs) == 5
        for name, labels in experiment.labels.items():
            assert len(labels) == len(planted_labels(downloads[name], experiment.settings.task))
