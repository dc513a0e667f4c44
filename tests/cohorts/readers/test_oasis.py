import pytest

from p2p_models.cohorts.labels import label_scans
from p2p_models.errors import StudyError
from tests.cohorts import loni
from tests.cohorts.downloads import oasis2, read

pytestmark = pytest.mark.filterwarnings("error")


def test_oasis2_has_its_axes_a_setting_for_cdr_and_a_note_on_absent_sessions(tmp_path):
    download = oasis2(tmp_path / "data", each=1)
    for path in download.root.glob("*/OAS2_9001_MR3/RAW/*"):
        path.unlink()
    cohort = read(download, very_mild_dementia="MCI")
    assert set(cohort.scans["axes"]) == {"ASL"}
    assert cohort.visits.diagnosis.tolist() == ["CN", "CN", "CN", "MCI", "AD"]
    assert cohort.notes == ("Sessions in the table but not found on disk: 1 (OAS2_9001_MR3).",)


OPINIONS = [
    (0, "Cognitively normal", "CN", "CN"),
    (1, "AD dem w/depresss- not contribut", "AD", "AD"),
    (0.5, "AD Dementia", "AD", "MCI"),
    (0.5, "uncertain dementia", "CDR 0.5 WITH UNCERTAIN DEMENTIA", "MCI"),
    (0.5, "DLBD- primary", "NON-AD DEMENTIA", "NON-AD DEMENTIA"),
    (2, "", "CDR 2 WITH NO CAUSE GIVEN", "CDR 2 WITH NO CAUSE GIVEN"),
    (0, "DAT", "CDR 0 WITH DAT", "CDR 0 WITH DAT"),
]


def test_oasis3_from_the_older_export_where_everyone_has_day_zero(tmp_path):
    download, rows, scanners = loni.empty(tmp_path / "data", "oasis3", untidy=True), [], []
    for number, (cdr, opinion, *_) in enumerate(OPINIONS):
        name = f"OAS3900{number}"
        download.file(f"{name}_MR_d0000/anat1/sub-{name}_ses-d0000_T1w.nii.gz")
        key = {"ADRC_ADRCCLINICALDATA ID": f"{name}_ClinicalData_d0000"}
        rows.append(key | {"cdr": cdr, "dx1": opinion, "ageAtEntry": 60 + number})
        scanners.append(
            {"label": f"{name}_MR_d0000", "MagneticFieldStrength": 1.5 + number % 2 * 1.5}
        )
    download.table("clinical/export.csv", rows)
    download.table("clinical/OASIS3_MR_json.csv", scanners)
    cohort = read(download)
    assert cohort.scans.diagnosis.tolist() == [case[2] for case in OPINIONS]
    assert cohort.scans.age.tolist() == list(range(60, 67))
    assert cohort.scans.field_strength.tolist() == [1.5, 3, 1.5, 3, 1.5, 3, 1.5]
    assert label_scans(cohort, "ad_vs_cn", None).label.tolist() == [0, 1, 1]
    as_mci = read(download, very_mild_dementia="MCI")
    assert as_mci.scans.diagnosis.tolist() == [case[3] for case in OPINIONS]


@pytest.mark.parametrize("row", [",220000,28000,108", "Total,220000,28000,108", ",350,71,0.25"])
def test_a_row_of_totals_or_means_is_named(tmp_path, row):
    download = loni.empty(tmp_path / "data", "oasis2")
    download.file("OAS2_9001_MR1/RAW/mpr-1.nii")
    table = f"MRI ID,MR Delay,Age,CDR\nOAS2_9001_MR1,0,70,0\n{row}"
    download.file("clinical/oasis_longitudinal.csv", table.encode())
    with pytest.raises(StudyError, match="row 3, column 'MRI ID'") as error:
        read(download)
    assert "row 2" not in str(error.value)
