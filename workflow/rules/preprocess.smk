from p2p_models.plan.job import Job
from p2p_models.plan.selection import may_use_repeats

SLOW_ENGINE = study.preprocessing.registration in ("ants", "fsl")
MASK_NEEDS = {"mem_mb": 4000, "minutes": 6, "gpu_mb": 4000}
REGISTER_NEEDS = {"mem_mb": 2500, "minutes": 20 if SLOW_ENGINE else 3, "gpu_mb": 2000}
if any(may_use_repeats(d.cohort.sources, d.settings) for d in plan.datasets.values()):
    # Both steps of one repeat. A resubmission has the time for more.
    REGISTER_NEEDS = MASK_NEEDS | {"minutes": MASK_NEEDS["minutes"] + 2 * REGISTER_NEEDS["minutes"]}


rule synthstrip_weights:
    """Check or download the weights once, on the submitting host."""
    output:
        touch(layout.WEIGHTS_READY),
    log:
        layout.log("synthstrip_weights"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=500, minutes=30),
    params:
        # Never a reason to run again, which would hide every change after this `ancient` input.
        job=lambda w: Job(None).also(resources=study.resources),
    script:
        "../scripts/synthstrip_weights.py"


rule mask:
    """Read one scan, check its geometry, and find its brain and its bias field."""
    input:
        before_scans,
    output:
        layout.MASK_RECORD,
    log:
        layout.log("mask", "dataset", "subject", "session"),
    conda:
        ENVIRONMENT
    threads: SCAN_THREADS
    resources:
        **needs(**MASK_NEEDS),
    params:
        job=lambda w: plan.scan(w).mask,
    script:
        "../scripts/mask.py"


rule register:
    """Bring one scan to MNI space, z-score it, and measure its quality. If it fails, try a repeat."""
    input:
        layout.MASK_RECORD,
    output:
        layout.SCAN_RECORD,
    log:
        layout.log("register", "dataset", "subject", "session"),
    conda:
        ENVIRONMENT
    threads: SCAN_THREADS
    resources:
        **needs(**REGISTER_NEEDS),
    params:
        job=lambda w: plan.scan(w).register,
    script:
        "../scripts/register.py"


rule qc:
    """Gather every scan's verdict."""
    input:
        get_scan_records,
    output:
        qc=layout.QC,
        description=layout.DESCRIPTION,
    log:
        layout.log("qc", "dataset"),
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=minutes_for_scans(0.05)),
    params:
        job=lambda w: dataset(w).qc,
    script:
        "../scripts/qc.py"


rule accept_qc:
    """Stop before training if too many scans fail, or two scans are the same image."""
    input:
        layout.QC,
    output:
        touch(layout.QC_ACCEPTED),
    log:
        layout.log("accept_qc", "dataset"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=500, minutes=5),
    params:
        job=lambda w: dataset(w).acceptance,
    script:
        "../scripts/accept_qc.py"
