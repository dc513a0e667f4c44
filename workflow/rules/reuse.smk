# Snakemake reruns every job downstream of one that runs, and every job with a newer input. So an
# expensive job whose outputs were written under its current digest declares no inputs at all.
import time
from pathlib import Path

from snakemake.io import IOFile
from snakemake.settings.types import RerunTrigger

from p2p_models.config.catalogue import NETWORKS
from p2p_models.files import read_json, read_tsv, write_json
from p2p_models.plan.archive import archive_model, find_archived_model
from p2p_models.plan.verdicts import store_verdicts

# Forcing one of these can change the images or parcels under any digest.
IMAGE_RULES = ("simulate", "mask", "register", "parcellation")
INPUT_RULES = {"baselines": ("measures",), "stage_b": ("embed",)}
LAST_FORCED_TIME = (
    read_json(layout.LAST_FORCED_RUN) if os.path.exists(layout.LAST_FORCED_RUN) else 0
)


def get_metadata(path):
    """Return Snakemake's record of the job that wrote `path`, or None if that job did not finish."""
    persistence = workflow.persistence
    if not os.path.exists(path) or persistence._filter_incomplete_keys([path]):
        return None
    return persistence.metadata(IOFile(path))


def is_forced(rule_name):
    """Whether the command line forces any job of the rule. Its forced files are also targets."""
    dag, producer = workflow.dag, workflow.get_rule(rule_name)
    forced_files = dag.targetfiles & dag.forcefiles
    return producer in dag.forcerules or any(map(producer.is_producer, forced_files))


def may_reuse(rule_name, path):
    """Return False if the job could run despite its digest, and would then need its inputs."""
    return (
        workflow.is_main_process
        and workflow.rerun_triggers <= {RerunTrigger.MTIME, RerunTrigger.PARAMS}
        and workflow.get_rule(rule_name) not in workflow.dag.forcerules
        and path not in workflow.dag.forcefiles
        and not any(map(is_forced, IMAGE_RULES + INPUT_RULES.get(rule_name, ())))
    )


def get_reusable_metadata(rule_name, path):
    """As `get_metadata`, but None if this run, or an earlier forced one, can outdate `path`."""
    metadata = get_metadata(path) if may_reuse(rule_name, path) else None
    return metadata if metadata and metadata.endtime >= LAST_FORCED_TIME else None


def get_encoder_metadata(path):
    """Return None unless this run keeps the encoder. Its digest is part of `path`."""
    return get_reusable_metadata("stage_a", path)


def is_reusable(rule_name, path, job, encoder=None):
    """`encoder` is the file of the network whose embeddings `path` depends on."""
    metadata = get_reusable_metadata(rule_name, path)
    if metadata is None or metadata.params != [job.digest]:
        return False
    if encoder is None:
        return True
    # Training on a GPU is not deterministic, so a retrained encoder invalidates equal digests.
    encoder_metadata = get_encoder_metadata(encoder)
    return encoder_metadata is not None and encoder_metadata.endtime <= metadata.endtime


def skip_if_reusable(rule_name, outputs, get_job, get_inputs, get_encoder=lambda w: None):
    """Return the rule's input function. The last three arguments are functions of the wildcards."""

    def get_required_inputs(wildcards):
        paths = [output.format(**wildcards) for output in outputs]
        job, encoder = get_job(wildcards), get_encoder(wildcards)
        if all(is_reusable(rule_name, path, job, encoder) for path in paths):
            return {}
        return get_inputs(wildcards)

    return unpack(get_required_inputs)


def get_measures_job(wildcards):
    return plan.atlases[wildcards.atlas].measures(dataset(wildcards))


def get_stage_a_job(wildcards):
    return plan.backbone(wildcards).jobs[int(wildcards.fold)]


def get_embed_job(wildcards):
    return plan.backbone(wildcards).embed(int(wildcards.fold), wildcards.dataset)


def get_stage_b_job(wildcards):
    return experiment(wildcards).stage_b(wildcards.model, int(wildcards.fold))


def get_baselines_job(wildcards):
    return experiment(wildcards).baselines


def get_stage_b_encoder(wildcards):
    backbone = experiment(wildcards).backbones[NETWORKS[wildcards.model].backbone]
    return backbone.file(int(wildcards.fold))


def get_archived_model(wildcards):
    """The input of `restore_stage_b`. A path that does not exist leaves the job to `stage_b`."""
    path, job = layout.STAGE_B.format(**wildcards), get_stage_b_job(wildcards)
    encoder = get_stage_b_encoder(wildcards)
    can_restore = (
        may_reuse("stage_b", path)
        and get_encoder_metadata(encoder)
        and not is_reusable("stage_b", path, job, encoder)
    )
    return (can_restore and find_archived_model(job.digest, encoder)) or f"{layout.CACHE}/absent"


def archive_replaced_models():
    for job in workflow.dag.needrun_jobs():
        if job.rule.name in ("stage_b", "restore_stage_b"):
            if metadata := get_metadata(job.output[0]):
                archive_model(job.output[0], *metadata.params)


def store_reuse_state():
    """Store what later plans need to detect an input that changed under the same digest."""
    if any(map(is_forced, IMAGE_RULES)):
        write_json(time.time(), layout.LAST_FORCED_RUN)
    for dataset_plan in plan.datasets.values():  # The `qc` job of an earlier release stored none.
        path, directory = map(dataset_plan.path, (layout.QC, layout.VERDICTS))
        if not os.path.exists(directory) and (metadata := get_metadata(path)):
            store_verdicts(read_tsv(path), Path(directory), *metadata.params)


def get_scan_records(wildcards):
    """The input of `qc`. Forces the jobs of which a file was deleted but the record was not."""
    if workflow.is_main_process:
        workflow.dag.forcefiles.update(dataset(wildcards).invalid_records)
    return dataset(wildcards).records
