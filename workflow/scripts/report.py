from pathlib import Path

from p2p_models.files import read_tsv
from p2p_models.imaging.qc import check_qc
from p2p_models.jobs import running
from p2p_models.plan import layout
from p2p_models.plan.results import read_results
from p2p_models.report.html import write_report

plan = snakemake.params.job["plan"]
with running(snakemake.log[0], snakemake.threads):
    # A new `max_failed` does not run `accept_qc` again, as all the models would follow it.
    for name, dataset in plan.datasets.items():
        if any(name in experiment.datasets for experiment in plan.experiments.values()):
            check_qc(read_tsv(dataset.path(layout.QC)), **dataset.acceptance)
    write_report(read_results(plan), Path(snakemake.output[0]))
