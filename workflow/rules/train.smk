rule stage_a:
    """Train one fold's backbone: the parcel encoder, or another network of images."""
    input:
        skip_if_reusable(
            "stage_a",
            [layout.ENCODER],
            get_stage_a_job,
            lambda w: {
                **plan.backbone(w).files(int(w.fold)),
                "accepted": accepted(plan.trainer(w).home),
            },
        ),
    output:
        layout.ENCODER,
    log:
        layout.log("stage_a", "encoder", "fold"),
    conda:
        ENVIRONMENT
    threads: network_threads(plan.trainer)
    resources:
        **network_needs("stage_a", plan.trainer),
    params:
        job=get_stage_a_job,
    script:
        "../scripts/stage_a.py"


rule embed:
    """Cache a dataset's embeddings under one fold's backbone."""
    input:
        skip_if_reusable(
            "embed",
            [layout.EMBEDDINGS],
            get_embed_job,
            lambda w: {
                "encoder": layout.ENCODER.format(**w),
                "qc": layout.QC.format(**w),
                "accepted": accepted(dataset(w)),
            },
            get_encoder=lambda w: layout.ENCODER.format(**w),
        ),
    output:
        layout.EMBEDDINGS,
    log:
        layout.log("embed", "encoder", "fold", "dataset"),
    conda:
        ENVIRONMENT
    threads: network_threads(plan.trainer)
    resources:
        **network_needs("embed", plan.trainer),
    params:
        job=get_embed_job,
    script:
        "../scripts/embed.py"


rule stage_b:
    """Train one fold's longitudinal model on the cache."""
    input:
        skip_if_reusable(
            "stage_b",
            [layout.STAGE_B],
            get_stage_b_job,
            lambda w: experiment(w).stage_b_files(w.model, int(w.fold)),
            get_encoder=get_stage_b_encoder,
        ),
    output:
        layout.STAGE_B,
    log:
        layout.log("stage_b", "experiment", "model", "fold"),
    conda:
        ENVIRONMENT
    threads: network_threads(experiment)
    resources:
        **network_needs("stage_b", experiment),
    params:
        job=get_stage_b_job,
    script:
        "../scripts/stage_b.py"


rule restore_stage_b:
    """Copy from the archive a model that an earlier run trained under the same digest."""
    input:
        get_archived_model,
    output:
        layout.STAGE_B,
    log:
        layout.log("restore_stage_b", "experiment", "model", "fold"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=500, minutes=5),
    params:
        job=get_stage_b_job,
    script:
        "../scripts/restore_stage_b.py"


ruleorder: restore_stage_b > stage_b


rule baselines:
    """Fit the logistic regressions in every fold."""
    input:
        skip_if_reusable(
            "baselines",
            [layout.BASELINES_FITTED],
            get_baselines_job,
            lambda w: {
                **experiment(w).measured_files(experiment(w).home.name),
                "accepted": accepted(experiment(w).home),
            },
        ),
    output:
        touch(layout.BASELINES_FITTED),
    log:
        layout.log("baselines", "experiment"),
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, minutes=30),
    params:
        job=get_baselines_job,
    script:
        "../scripts/baselines.py"


rule predict:
    """Apply every model of every fold to the people of one dataset whom it has not seen."""
    input:
        unpack(lambda w: experiment(w).predict_files(w.dataset)),
        accepted=lambda w: accepted(dataset(w)),
    output:
        layout.DATASET_PREDICTIONS,
    log:
        layout.log("predict", "experiment", "dataset"),
    conda:
        ENVIRONMENT
    threads: network_threads(experiment)
    resources:
        **network_needs("predict", experiment),
    params:
        job=lambda w: experiment(w).predict(w.dataset),
    script:
        "../scripts/predict.py"
