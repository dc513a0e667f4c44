# Parcel2Progression. Run a study with: snakemake --cores 32 --configfile my.yaml

import os
import sys

from snakemake.utils import min_version

min_version("9.27")

# In a clone, both the plan and the jobs must run its code, whatever other version is installed.
# Scripts get this process's path only after their own, which is enough under conda.
SOURCE = os.path.join(workflow.basedir, "src")
sys.path.insert(0, SOURCE)
os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [SOURCE, os.getenv("PYTHONPATH")])))

from p2p_models.config.load import load_study
from p2p_models.errors import StudyError
from p2p_models.jobs import plain_errors
from p2p_models.plan import layout
from p2p_models.plan.store import begin_run, lock_output, make_plan, stored_plan
from p2p_models.study_file import read_study_file

# Snakemake would merge the two, and the demo must not leak into a user's study.
if not workflow.overwrite_configfiles:

    configfile: os.path.join(workflow.basedir, "config", "config.yaml")


with plain_errors():
    if workflow.is_main_process:
        # Snakemake has parsed these already, and kept only the last value of a duplicate key.
        for path in filter(os.path.isfile, workflow.overwrite_configfiles):
            read_study_file(path)
    plan = (make_plan if workflow.is_main_process else stored_plan)(load_study(config))
    if workflow.is_main_process and not workflow.output_settings.dryrun:
        lock_output(plan.study)
study = plan.study

# Snakemake then keeps its record of what made each file with the results, wherever a run starts.
# The `workdir` directive would do, but it is ignored under --directory.
os.chdir(study.output)


include: "workflow/rules/common.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/reuse.smk"
include: "workflow/rules/cohort.smk"
include: "workflow/rules/preprocess.smk"
include: "workflow/rules/parcels.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/products.smk"
include: "workflow/rules/report.smk"


onstart:
    with plain_errors():
        if workflow.local_exec and not (LOCAL or workflow.touch):
            raise StudyError(
                "On one machine, give --cores without --jobs, which is taken to mean a cluster. "
                "Jobs would otherwise not share the memory and the GPUs."
            )
        begin_run(plan, {job.rule.name for job in workflow.dag.needrun_jobs()})
        archive_replaced_models()
        store_reuse_state()
    if LOCAL:
        # The limit on jobs a second has no off switch. It starts one more timer for each finished
        # job while others wait, and with thousands of scans those timers take a whole core.
        workflow.scheduler.job_rate_limiter = None


rule all:
    """Everything, up to report.html."""
    default_target: True
    input:
        preprocess_files,
        layout.REPORT,


rule preprocess:
    """The cohort, and every scan's derivatives, QC and volumes."""
    input:
        preprocess_files,


rule images:
    """As `preprocess`, without the volumes, and so without an atlas. `p2p predict` runs this."""
    input:
        qc_files,


rule cohort:
    """Scans, labels and folds, from tables and folders alone. Prints a summary."""
    input:
        plan.cohort_files(),
    log:
        layout.log("cohort"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        summary=lambda w: plan.summary(),
    script:
        "workflow/scripts/cohort.py"
