"""How the single-scan model's predictions change with acquisition artefacts."""

from pathlib import Path

from p2p_models.downloads import synthstrip_path
from p2p_models.plan import layout
from p2p_models.plan.experiment import ExperimentPlan, Files
from p2p_models.plan.job import Job
from p2p_models.plan.products.needs import check_parcel_encoder


def check(experiment: ExperimentPlan) -> None:
    check_parcel_encoder(experiment, "`robustness` tests the parcel encoder")


def job(experiment: ExperimentPlan) -> Job:
    home, study = experiment.home, experiment.home.study
    folds = [
        {
            "rows": experiment.rows(fold).query("role == 'test'"),
            "training_rows": experiment.rows(fold).query("role == 'train'"),
            "encoder": experiment.model_folder("sa", fold),
        }
        for fold in experiment.folds
    ]
    # A dataset that is generated in MNI space has only its derivatives.
    sources = zip(home.scan_ids, home.used["source"], strict=True)
    source_paths = {} if home.generated_whole else {scan: Path(path) for scan, path in sources}
    return Job(
        "robustness",
        after=experiment.backbones["sa"].jobs,
        folds=folds,
        derivatives=home.derivatives,
        input=home.settings.input,
        scans=experiment.settings.robustness.scans,
        seed=study.seed,
    ).also(  # The digests in `after` already cover these.
        sources=source_paths,
        masked_scans={scan for scan, (t1, *_) in home.cohort.sources.items() if t1.brain_mask},
        preprocessing=None if home.settings.format == "phantom" else study.preprocessing,
        weights=synthstrip_path(study.resources),
    )


def files(experiment: ExperimentPlan) -> Files:
    return {
        "qc": experiment.home.path(layout.QC),
        "encoders": [experiment.model_file("sa", fold) for fold in experiment.folds],
    }
