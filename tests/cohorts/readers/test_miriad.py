import pytest

from tests.cohorts import loni
from tests.cohorts.downloads import read

pytestmark = pytest.mark.filterwarnings("error")


def test_the_session_export_is_told_from_the_clinical_export_by_its_labels(tmp_path):
    download = loni.empty(tmp_path / "data", "miriad")
    for number in (1, 2):
        download.file(f"miriad_901_HC_F_0{number}_MR_1.nii")
    download.file("clinical/a.csv", b"Label,Subject,Age,MMSE\nmiriad_901_1_MMSE,miriad_901,50,29")
    assert "there is no session table" in read(download).missing[0]

    rows = ["Label,Project,Date,Subject,M/F,Age,Type,Scanner,Scans"] + [
        f'miriad_901_{number}_MR_1,MIRIAD,,miriad_901,F,{age},,,"T1(1), T1(2)"'
        for number, age in ((1, 70.1), (2, 70.6))
    ]
    download.file("clinical/b.csv", "\n".join(rows).encode())
    cohort = read(download)
    assert cohort.used.age.tolist() == [70.1, 70.6]
    assert not cohort.missing
