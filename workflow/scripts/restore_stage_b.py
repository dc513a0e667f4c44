from p2p_models.jobs import running
from p2p_models.plan.archive import copy_model

with running(snakemake.log[0], snakemake.threads):
    copy_model(snakemake.input[0], snakemake.output[0])
