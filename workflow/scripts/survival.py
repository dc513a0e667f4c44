from pathlib import Path

from p2p_models.jobs import running
from p2p_models.training.survival import run_survival

with running(snakemake.log[0], snakemake.threads):
    run_survival(snakemake.params.job, snakemake.input, Path(snakemake.output[0]))
