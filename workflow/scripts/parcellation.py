from pathlib import Path

from p2p_models.jobs import running
from p2p_models.parcels.membership import build_parcellation
from p2p_models.parcels.resources import fetch_atlas, files_in_resources
from p2p_models.plan import layout
from p2p_models.plan.fingerprint import note_first_use

job = snakemake.params.job
with running(snakemake.log[0], snakemake.threads):
    fetch_atlas(job["atlas"], job["resources"])
    build_parcellation(**job).save(Path(snakemake.output[0]))
    downloads = files_in_resources(job["atlas"], job["resources"])
    note_first_use(downloads, Path(layout.FIRST_ATLAS_MAPS))
