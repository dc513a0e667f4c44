from pathlib import Path

from p2p_models.jobs import running
from p2p_models.training.cache import embed
from p2p_models.training.rows import passed

job = snakemake.params.job
with running(snakemake.log[0], snakemake.threads):
    embed(
        passed(job["rows"], snakemake.input.qc),
        job["derivatives"],
        encoder=Path(snakemake.input.encoder).parent,
        cache=Path(snakemake.output[0]),
        key=job.digest,
    )
