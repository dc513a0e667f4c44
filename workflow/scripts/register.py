from p2p_models.imaging.steps.repeats import register_visit
from p2p_models.jobs import running

job = snakemake.params.job
with running(snakemake.log[0], snakemake.threads):
    register_visit(**job)
