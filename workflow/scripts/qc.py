from p2p_models.derivatives import DESCRIPTION, ScanFiles
from p2p_models.files import write_json, write_tsv
from p2p_models.imaging.qc import qc_table
from p2p_models.jobs import running
from p2p_models.plan.verdicts import validate_verdicts

job = snakemake.params.job
with running(snakemake.log[0], snakemake.threads):
    scans = [ScanFiles(job["derivatives"], *scan) for scan in job["scans"]]
    qc = qc_table(scans, job["keep"], job["drop"])
    validate_verdicts(qc, job["verdicts_directory"], job.digest)
    write_tsv(qc, snakemake.output.qc)
    write_json(DESCRIPTION, snakemake.output.description)
