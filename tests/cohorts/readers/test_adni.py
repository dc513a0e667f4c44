import shutil
from pathlib import Path

import pandas as pd
import pytest

from p2p_models.cohorts.labels import conversion_times, label_scans
from p2p_models.cohorts.readers import descriptions
from p2p_models.errors import StudyError
from p2p_models.t1.ranking import compute_rank
from p2p_models.t1.traits import parse_description
from tests.cohorts import loni
from tests.cohorts.downloads import read

pytestmark = pytest.mark.filterwarnings("error")

PTID, DAYS = "999_S_10898", ["2011-03-04", "2012-03-04", "2013-03-04"]
DXSUM = """\
Phase,RID,VISCODE,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS
ADNI1,10898,bl,2011-03-04,2,-4,
ADNI2,10898,v11,2012-03-04,-4,5,-4
ADNI3,10898,init,2013-03-04,,,3
ADNI1,898,bl,2011-03-04,1,,
"""


@pytest.fixture
def download(tmp_path):
    """One person with three yearly scans, who was born in March 1941."""
    download = loni.empty(tmp_path / "data", "adni")
    for number, day in enumerate(DAYS):
        loni.series(download, PTID, "MPRAGE", day, 1001 + number)
    write(download, PTDEMOG="RID,PTGENDER,PTDOB\n10898,2,03/1941")
    return download


def write(download, **tables):
    for name, text in tables.items():
        download.file(f"clinical/{name}.csv", text.encode())


def test_dxsum_under_each_name_and_with_each_kind_of_code(download):
    found = set()
    for name in (
        "DXSUM_PDXCONV_ADNIALL",
        "DXSUM_PDXCONV_04Apr2024",
        "prediction_study_DXSUM_02Jan2025",
    ):
        write(download, **{name: DXSUM.replace("Phase", "PHASE") if "study" in name else DXSUM})
        cohort = read(download)
        found.add(cohort.scans.to_csv())
        (download.root / f"clinical/{name}.csv").unlink()
    assert len(found) == 1
    assert cohort.scans.diagnosis.tolist() == ["MCI", "AD", "AD"]
    assert cohort.scans.session.tolist() == ["20110304", "20120304", "20130304"]
    assert set(cohort.scans.subject + cohort.scans.site) == {"999S10898999"}
    assert conversion_times(cohort).months.tolist() == pytest.approx([12], abs=0.05)


def test_adnimerge_gives_a_baseline_age_and_group_on_every_row(download):
    states = ["MCI", "MCI", "MCI to Dementia"]
    rows = [f"{PTID},{day},LMCI,{state},70" for day, state in zip(DAYS, states, strict=True)]
    write(download, ADNIMERGE="\n".join(["PTID,EXAMDATE,DX.bl,DX,AGE", *rows]))
    labels = label_scans(read(download), "smci_vs_pmci", None)
    assert labels.label.tolist() == [1, 1]
    assert labels.age.tolist() == pytest.approx([70, 71], abs=0.01)


def test_other_causes_unknown_codes_disputes_and_missing_dates(download):
    dxsum = """RID,VISCODE,EXAMDATE,DXCURREN,DIAGNOSIS,DXDDUE,DXOTHDEM
10898,a,3/4/2011,7,,,
10898,b,-4,7,Dementia,2,
10898,c,3/4/2013,,1,,
10898,c,3/4/2013,,2,,
10898,d,3/4/2014,3,,,1
10898,e,3/4/2015,,3,1,-4
"""
    write(
        download, DXSUM=dxsum, REGISTRY="RID,VISCODE,EXAMDATE\n10898,b,2012-03-10\n898,b,2012-01-01"
    )
    cohort = read(download)
    other = "NON-AD DEMENTIA"
    assert cohort.visits.diagnosis.tolist() == ["7", other, "CN OR MCI", other, "AD"]
    assert cohort.scans.gap_days.tolist() == [0, 6, 0]
    assert label_scans(cohort, "ad_vs_cn", None).empty


@pytest.mark.parametrize(
    ("columns", "values", "age"),
    [
        ("PTDOBMM,PTDOBYY", "9,1940", 70.46),
        ("PTDOB,PTDOBYY", "-4,1940-01-01", 70.67),
        ("PTDOBMM,PTDOBYY", "9.0,1940.0", 70.46),
        ("PTDOB,PTDOBYY", "09/9999,1940", 70.67),
    ],
)
def test_older_forms_of_the_birth_date(download, columns, values, age):
    write(download, PTDEMOG=f"RID,{columns}\n10898,{values}", aibl_ptdemog="RID,PTDOB\n10898,/1900")
    assert read(download).scans.age[0] == pytest.approx(age, abs=0.01)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"DXSUM": DXSUM.replace("EXAMDATE", "USERDATE")},
            "DXSUM.csv: there is no column 'EXAMDATE'",
        ),
        ({"DXSUM": "RID,EXAMDATE\n1,2011-01-01"}, "DXSUM.csv: there is no column 'DIAGNOSIS'"),
        ({"DXSUM": DXSUM, "DXSUM_02Jan2025": DXSUM}, r"DXSUM.csv and .*DXSUM_02Jan2025.csv"),
        ({"PTDEMOG": "RID,PTDOB\n1,2025-03-29"}, "row 2, column 'PTDOB': .* too late for a birth"),
        ({"DXSUM": DXSUM.replace(",898,", ",x,")}, "row 5, column 'RID': 'x' is not an ID"),
    ],
)
def test_a_table_that_cannot_be_used_is_named(download, tables, message):
    write(download, **tables)
    with pytest.raises(StudyError, match=message):
        read(download)


def test_9999_is_a_missing_year_but_a_real_rid(download):
    loni.series(download, "999_S_9999", "MPRAGE", DAYS[0], 2001)
    write(download, DXSUM=DXSUM.replace(",898,", ",9999,"))
    assert read(download).scans.diagnosis.tolist() == ["MCI", "AD", "AD", "CN"]


def test_two_field_strengths_weeks_apart_are_one_visit(download):
    lower = loni.series(download, PTID, "MPRAGE_Repeat", "2011-04-01", 2001, ("GE", 1.5))
    loni.series(download, PTID, "MPRAGE", "2011-06-10", 2003)
    used = read(download).used
    assert used.session.tolist() == ["20110401", "20110610", "20120304", "20130304"]
    assert used.source.iloc[0] == lower


def test_a_series_that_adni_failed_gives_way_to_its_repeat(download):
    repeats = [loni.series(download, PTID, "MPRAGE_Repeat", DAYS[n], 2001 + n) for n in (0, 1)]
    write(
        download,
        MRIQUALITY="LONIUID,PASS\nS1008,0\nS2008,1\nS1010,0",
        MAYOADIRL_MRI_IMAGEQC_12_08_15="loni_image,series_quality\nI1002,4\nI2002,-1",
    )
    used = read(download).used
    assert used.source.tolist()[:2] == repeats
    assert ["quality control" in note for note in used.note] == [False, False, True]


def test_a_failed_series_gives_way_to_one_at_a_higher_field(download):
    lower = loni.series(download, PTID, "MPRAGE", DAYS[0], 2001, ("GE", 1.5))
    write(download, MRIQUALITY="LONIUID,PASS\nS2008,0")
    assert lower not in read(download).used.source.tolist()


def test_of_two_copies_the_dated_one_is_used(download):
    dated = loni.processed(download, PTID, "MT1__GradWarp__N3m", "2015-01-01", 3001)
    download.file(f"A/{Path(dated).name}")
    assert dated in read(download).used.source.tolist()


def test_overlapping_zips_shared_folders_and_empty_folders(download):
    partial = loni.series(download, PTID, "MPRAGE", DAYS[0], 1001, slices=1, part="A_")
    empty = Path(loni.series(download, PTID, "MPRAGE", "2015-01-01", 3001, slices=0))
    empty.mkdir(parents=True)
    shared = Path(loni.series(download, PTID, "MPRAGE", "2016-01-01", 4002))
    for path in list(shared.iterdir()):
        shutil.copy(path, str(path).replace("_I4002", "_I40030000"))
    scans = read(download).scans.set_index("source")
    assert "a copy" in scans.reason[partial]
    assert scans.reason[str(empty)] == "the folder is empty"
    both = scans.loc[str(shared), ["image_id", "status"]].to_numpy().tolist()
    assert both == [["I4002", "used"], ["I40030000", "excluded"]]


def test_image_lists_and_xml_describe_files_without_headers(tmp_path):
    download = loni.empty(tmp_path / "data", "adni")
    loni.processed(download, PTID, "MT1__GradWarp__N3m", DAYS[0], 1)
    terms = (
        '<protocol term="Field Strength">1.5</protocol><protocol term="Manufacturer">GE</protocol>'
    )
    download.file(f"ADNI/ADNI_{PTID}_MT1_S9_I1.xml", terms.encode())
    for image in (2, 3):
        download.file(f"flat/ADNI_{PTID}_MR_MPR__N3_Br_20120506101112131_S9_I{image}.nii")
    download.file("flat/template.nii.gz")
    write(
        download,
        idaSearch="Image ID,Study Date,Sex,Age,Imaging Protocol\n"
        "2,3/04/2012,F,71.5,Field Strength=3.0;Manufacturer=SIEMENS",
        mine="Image Data ID,Acq Date,Downloaded\nI1,3/04/2011,\nI77,3/04/2011,",
    )
    cohort = read(download)
    facts = cohort.used[["session", "sex", "manufacturer", "field_strength"]].to_numpy().tolist()
    assert facts == [["20110304", "F", "GE", 1.5], ["20120304", "F", "Siemens", 3]]
    assert cohort.used.age.tolist() == pytest.approx([70.5, 71.5], abs=0.01)
    assert "no scan date" in cohort.scans.reason[2]
    assert pd.isna(cohort.scans.subject[3])
    assert cohort.notes == ("Images in the collection's CSV but not found on disk: 1 (I77).",)


def test_the_accelerated_scan_of_adni4_precedes_its_compressed_sensing_variants(download):
    names = [f"{kind}_Sagittal_MPRAGE__MSV22_" for kind in ("CS", "HS", "Accelerated")]
    sources = [loni.series(download, PTID, n, "2024-01-01", 5001 + i) for i, n in enumerate(names)]
    assert read(download).used.source.iloc[-1] == sources[-1]


def test_a_post_contrast_description_is_excluded(download):
    source = loni.series(download, PTID, "Sag_MPRAGE__C", "2024-01-01", 5001)
    assert read(download).scans.set_index("source").reason[source] == "a contrast agent was used"


def test_descriptions_in_order_of_preference():
    groups = [
        ["T1_mprage_DIS3D"],
        ["MPRAGE", "MP-RAGE", "MP RAGE", "Sag IR-SPGR", "Sag IR-FSPGR", "t1_mpr_sag"],
        ["MPRAGE SENSE2", "Accelerated Satittal MPRAGE (MSV21)", "Sag Accel IR-FSPGR"],
        ["MP-RAGE REPEAT", "MPRAGE_ADNI_confirmed_RPT"],
        ["Accelerated Sagittal MPRAGE_ND", "MPRAGESAGISOp2ND"],
        ["CS Sagittal MPRAGE (MSV22)", "HS Sagittal MPRAGE (MSV22)"],
        ["MPR; GradWarp; B1 Correction; N3; Scaled_2", "MT1; GradWarp; N3m"],
        ["MPR-R; GradWarp; N3"],
        ["Axial T1 SE"],
    ]
    ranks = [{compute_rank(parse_description(name)) for name in group} for group in groups]
    assert [rank for found in ranks for rank in found] == sorted(set.union(*ranks))
    assert not any(descriptions.reason_against(name) for group in groups for name in group)
    others = ["Field Mapping", "B1-Calibration Body", "Axial T2-FLAIR", "AV45 Coreg", "T1 Scout"]
    others += ["Accelerated Sagittal MPRAGE_MPR_Tra", "Spatially Normalized, Masked T1 image"]
    others += ["HHP 6 DOF AC-PC registered MPRAGE"]
    assert all(map(descriptions.reason_against, others))


@pytest.mark.parametrize("name", ["RMT_PTDEMOG_02Jan2025", "study_RMT_PTDEMOG"])
def test_the_remote_cohort_s_demographics_are_ignored(download, name):
    write(download, **{name: "RID,PTGENDER,PTDOB\n10898,1,03/1960"})
    assert read(download).scans.age[0] == pytest.approx(70, abs=0.05)


def test_an_image_that_adni3_graded_4_is_ranked_last(download):
    repeat = loni.series(download, PTID, "MPRAGE_Repeat", DAYS[0], 2001)
    grades = "RID,SERIES_QUALITY,LONI_IMAGE\n10898,4,1001\n10898,2,2001\n10898,-1,"
    write(download, MAYOADIRL_MRI_QUALITY_ADNI3_02Jan2025=grades)
    assert read(download).used.source.iloc[0] == repeat


def test_the_subjects_of_site_381_are_counted_and_kept(download):
    for image, (rid, day) in enumerate([(1, DAYS[0]), (1, DAYS[1]), (2, DAYS[0])], 2001):
        loni.series(download, f"381_S_1000{rid}", "MPRAGE", day, image)
    cohort = read(download)
    assert cohort.used.subject.nunique() == 3
    assert "Subjects with 381_S_ IDs: 2." in cohort.notes[0]
