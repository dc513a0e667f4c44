"""What the parcel embeddings and the predictions owe to age, sex, scanner and site."""

from p2p_models.analysis.metadata import with_metadata
from p2p_models.plan import layout
from p2p_models.plan.experiment import ExperimentPlan, Files
from p2p_models.plan.job import Job
from p2p_models.plan.products.needs import check_parcel_encoder


def check(experiment: ExperimentPlan) -> None:
    check_parcel_encoder(experiment, "`confounds` probes the parcel embeddings")


def job(experiment: ExperimentPlan) -> Job:
    home = experiment.home
    return Job(
        "confounds",
        after=experiment.predict(home.name),
        rows=[with_metadata(experiment.rows(fold), home.used) for fold in experiment.folds],
        seed=home.study.seed,
    )


def files(experiment: ExperimentPlan) -> Files:
    home = experiment.home
    return {
        "qc": home.path(layout.QC),
        "caches": [experiment.embeddings(fold, home.name) for fold in experiment.folds],
        "predictions": experiment.path(layout.DATASET_PREDICTIONS, dataset=home.name),
    }
