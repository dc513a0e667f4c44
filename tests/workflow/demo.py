"""What the demo must show, however it was run."""

from p2p_models.files import read_tsv

PLANTED = "Hippocampus|Amygdala|Parahippocampal|Temporal (?:Gyrus|Pole|Fusiform)|Lateral Ventric"
# Of the TOP_COUNT leading parcels, at least MIN_PLANTED are planted.
TOP_COUNT, MIN_PLANTED = 10, 8


def is_planted_ranking(parcels):
    """Whether planted regions lead `parcels`, a series of names in order of rank."""
    return parcels.head(TOP_COUNT).str.contains(PLANTED).sum() >= MIN_PLANTED


def assert_demo_finds_what_was_planted(output):
    diagnosis = output / "experiments/diagnosis"
    metrics = read_tsv(diagnosis / "metrics.tsv").query("model == 'sl' and metric == 'auc'")
    assert metrics.query("dataset == 'simulated'")["mean"].item() >= 0.85
    assert set(read_tsv(output / "datasets/heads/qc.tsv")["status"]) == {"pass"}
    assert_explanations_find_planted_regions(diagnosis / "explain")
    assert "nothing about accuracy on patients" in (output / "report.html").read_text("utf-8")


def assert_explanations_find_planted_regions(directory):
    differences = read_tsv(directory / "class_differences.tsv").query("age_bin == 'all'")
    for model in ("sa", "sl", "pl"):
        ranked = differences[differences["model"] == model].sort_values("rank")
        assert is_planted_ranking(ranked["parcel"]), model
        assert (ranked["ci_low"].head(TOP_COUNT) > 0).all(), model
    assert read_tsv(directory / "faithfulness_test.tsv")["passed"].tolist() == [True] * 9
