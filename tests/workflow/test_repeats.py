import pytest

from p2p_models.prediction.preprocess import DATASET, read_scans
from tests.imaging.heads import marked_head, saved
from tests.workflow.running import StudyFolder


@pytest.mark.slow
def test_a_repeat_replaces_a_corrupt_t1_and_a_second_run_has_no_job(tmp_path):
    (tmp_path / "a.nii").write_text("corrupt")
    repeat = saved(marked_head(), tmp_path / "b.nii")
    (tmp_path / "scans.csv").write_text("subject,path,age\n1,a.nii,70\n1,b.nii,70\n")
    dataset = {"format": "table", "table": "scans.csv", "input": "mni"}
    settings = {"datasets": {DATASET: dataset}, "preprocessing": {"resolution": 2}}
    study = StudyFolder(tmp_path, settings)
    study.run("images", cores=1)
    assert study.table(f"datasets/{DATASET}/qc.tsv").notes[0].startswith("a repeat was used")
    scans = read_scans(study.output)
    assert scans.source[scans.status == "pass"].tolist() == [str(repeat)]
    assert not study.run("--dry-run", "images").jobs
