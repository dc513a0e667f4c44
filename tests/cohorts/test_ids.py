"""IDs that lost their leading zeros, and subjects that have no scan."""

import pytest

from p2p_models.cohorts.summary import describe
from p2p_models.errors import StudyError
from tests.cohorts.downloads import DOWNLOADS, read
from tests.cohorts.readers.test_bids import dataset as write_bids
from tests.cohorts.test_times import read_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("first", "second"),
    [("007,a", "7,b"), ("P007,a", "P7,b"), ("002_S_0123,a", "2_S_123,b"), ("x,01", "x,1")],
)
def test_ids_that_differ_in_leading_zeros_stop_the_run(tmp_path, first, second):
    with pytest.raises(StudyError, match=r"row 3: the ID .*row 2\) differ only in leading zeros"):
        read_table(tmp_path, f"subject,session,path,age\n{first},a.nii,70\n{second},,71")


def test_other_zeros_tell_ids_apart(tmp_path):
    rows = "7,a.nii,70\n70,b.nii,70\n107,c.nii,70\n17,d.nii,70\n1_02,e.nii,70\n12,f.nii,70"
    assert read_table(tmp_path, f"subject,path,age\n{rows}").used.subject.nunique() == 6


@pytest.mark.parametrize(
    ("scans", "files", "message"),
    [
        (["007"], {"participants.tsv": "participant_id age\n7 70"}, "'7' and '007'"),
        (["007"], {"participants.tsv": "participant_id\nsub-007\nsub-7"}, "'7' and '007'"),
        (["007", "7"], {}, "'7' and '007'"),
        (["ab"], {"participants.tsv": "participant_id\nsub-AB"}, "'AB' and 'ab'"),
        (["a/01"], {"sub-a/sub-a_sessions.tsv": "session_id age\n1 70"}, "'1' and '01'"),
    ],
)
def test_bids_tables_must_spell_ids_as_the_directories_do(tmp_path, scans, files, message):
    with pytest.raises(StudyError, match=message):
        read(write_bids(tmp_path, scans, files))


def test_the_summary_counts_subjects_with_visits_but_no_scan(tmp_path):
    rows = "a,a.nii,70,CN\nb,,70,MCI\nb,,71,AD\nc,,70,CN"
    cohort = read_table(tmp_path, f"subject,path,age,diagnosis\n{rows}")
    assert "Subjects with visits but no scan: 2 (b, c)" in describe("x", cohort, {}, {})

    download = DOWNLOADS["adnimerge"](tmp_path / "adni", each=1)
    with next(download.root.rglob("ADNIMERGE_02*")).open("a") as file:
        file.write("12,001_S_0012,bl,2011-03-04,CN,CN,75.5,2011-03-04,Male\n")
    assert read(download).notes == ("Subjects with visits but no scan: 1 (RID 12).",)
