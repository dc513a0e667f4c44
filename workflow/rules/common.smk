from p2p_models.config.analyses import PRODUCTS
from p2p_models.config.catalogue import STAGE_B_MODELS
from p2p_models.config.study import NAME_PATTERN
from p2p_models.plan.study import product_plan

ENVIRONMENT = os.path.join(workflow.basedir, "envs", "p2p.yaml")


wildcard_constraints:
    dataset=NAME_PATTERN,
    experiment=NAME_PATTERN,
    atlas=NAME_PATTERN,
    subject=r"[^/_]+",
    session=r"[^/_]+",
    encoder=r"[0-9a-f]{16}",
    model="|".join(STAGE_B_MODELS),
    fold=r"\d+",


def qc_files(wildcards):
    with plain_errors():
        return plan.qc_files()


def preprocess_files(wildcards):
    with plain_errors():
        return plan.preprocess_files()


def dataset(wildcards):
    return plan.datasets[wildcards.dataset]


def experiment(wildcards):
    return plan.experiments[wildcards.experiment]


def before_scans(wildcards):
    weights = [ancient(layout.WEIGHTS_READY)] if study.needs_synthstrip(wildcards.dataset) else []
    return [*dataset(wildcards).generated_files, *weights]


def accepted(dataset_plan):
    # Not `ancient`: when such an input's job runs, Snakemake checks nothing that comes after it.
    return dataset_plan.path(layout.QC_ACCEPTED)
