from p2p_models.analysis.comparisons import compute_comparison_tables
from p2p_models.files import read_tsv, write_tables
from p2p_models.jobs import running

with running(snakemake.log[0], snakemake.threads):
    predictions = read_tsv(snakemake.input.predictions)
    write_tables(
        compute_comparison_tables(predictions, **snakemake.params.job), snakemake.output[0]
    )
