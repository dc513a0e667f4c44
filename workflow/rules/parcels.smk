rule parcellation:
    """An atlas on the study's grid. Local, as it may download."""
    output:
        layout.PARCELLATION,
    log:
        layout.log("parcellation", "atlas"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, minutes=30),
    params:
        job=lambda w: plan.atlases[w.atlas].parcellation,
    script:
        "../scripts/parcellation.py"


rule measures:
    """Each parcel's volume, mean intensity and coverage in every scan that passed."""
    input:
        skip_if_reusable(
            "measures",
            layout.MEASURES.values(),
            get_measures_job,
            lambda w: {"qc": layout.QC.format(**w), "parcellation": plan.atlases[w.atlas].file},
        ),
    output:
        **layout.MEASURES,
    log:
        layout.log("measures", "atlas", "dataset"),
    conda:
        ENVIRONMENT
    threads: 16
    resources:
        **needs(mem_mb=6000, minutes=minutes_for_scans(2)),
    params:
        job=get_measures_job,
    script:
        "../scripts/measures.py"


rule volumes:
    """Publish the volumes under the study's own atlas."""
    input:
        lambda w: plan.atlas.measure_files(dataset(w))["volumes"],
    output:
        layout.VOLUMES,
    log:
        layout.log("volumes", "dataset"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=500, minutes=5),
    params:
        job=lambda w: plan.atlas.measures(dataset(w)),
    script:
        "../scripts/volumes.py"
