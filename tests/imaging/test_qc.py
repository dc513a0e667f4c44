import pytest

from p2p_models.derivatives import ScanFiles
from p2p_models.errors import StudyError
from p2p_models.files import read_tsv, write_tsv
from p2p_models.imaging.qc import check_qc, qc_table
from p2p_models.imaging.records import Record


@pytest.fixture
def scan(tmp_path):
    def make(subject, reason="", checksum=None, session="1", image=True):
        files = ScanFiles(tmp_path, subject, session)
        status = "fail" if reason else "pass"
        Record(status, reason, checksum, measures={"coverage": 0.5}).save(files.record)
        if image:
            files.preprocessed.touch()
        return files

    return make


@pytest.fixture
def check(tmp_path):
    """Check a table after it went through its file, as in the workflow."""

    def run(scans, drop=(), max_failed=0.2):
        write_tsv(qc_table(scans, (), drop), tmp_path / "qc.tsv")
        check_qc(read_tsv(tmp_path / "qc.tsv"), "clinic", max_failed)

    return run


def test_keep_and_drop_overrule_the_limits_but_need_an_image(scan):
    scans = [scan("a"), scan("b"), scan("c", "poor fit: 1"), scan("d", "unreadable", image=False)]
    table = qc_table(scans, keep=["sub-c_ses-1", "sub-d_ses-1"], drop=["sub-b_ses-1"])
    assert list(table.status) == ["pass", "fail", "pass", "fail"]
    assert "despite poor fit" in table.reason[2]
    assert "cannot be kept" in table.reason[3]
    assert list(table.columns[[0, 1, 2, 3, -1]]) == [
        "subject",
        "session",
        "status",
        "reason",
        "checksum",
    ]
    assert list(table.coverage.fillna(0)) == [0.5, 0, 0.5, 0.5]  # A dropped scan is not read.


def test_over_a_fifth_failing_names_the_commonest_cause(scan, check):
    good = [scan(f"p{number}") for number in range(12)]
    bad = [scan("a", "a rare cause: 1"), scan("b", "cut off: 0.5"), scan("c", "cut off: 0.6")]
    check(good + bad)
    with pytest.raises(StudyError, match=r"3 of 14 .*\(2 of them\).*cut off"):
        check(good[1:] + bad)
    check(good[1:] + bad, drop=["sub-a_ses-1"])
    check(bad, max_failed=1)


def test_one_image_under_two_people_stops_the_study(scan, check):
    scans = [scan("a", checksum="f1"), scan("b", checksum="f2"), scan("c", checksum="f1")]
    with pytest.raises(StudyError, match="sub-a_ses-1 and sub-c_ses-1"):
        check(scans)
    check(scans, drop=["sub-c_ses-1"])


def test_one_image_at_two_visits_stops_the_study(scan, check):
    scans = [scan("a", checksum="f1"), scan("a", checksum="f1", session="2")]
    with pytest.raises(StudyError, match="sub-a_ses-1 and sub-a_ses-2 are the same image at two"):
        check(scans)
    check(scans, drop=["sub-a_ses-2"])


def test_scans_without_a_checksum_are_not_twins(scan, check):
    scans = [scan("a", "unreadable"), scan("b", "unreadable")]
    with pytest.raises(StudyError, match="2 of 2 scans fail"):
        check(scans)
