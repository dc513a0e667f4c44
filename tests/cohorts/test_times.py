"""Capped ages, placeholder times and anonymised dates, in each format that can have them."""

import random

import pytest

from p2p_models.cohorts.labels import label_scans
from p2p_models.errors import StudyError
from tests.cohorts import downloads, loni
from tests.cohorts.downloads import read
from tests.cohorts.people import Download
from tests.cohorts.readers.test_bids import dataset as write_bids

pytestmark = pytest.mark.filterwarnings("error")


def read_table(directory, text, **settings):
    """Read `text` as a `table` dataset, beside the empty images a.nii to f.nii."""
    download = Download(directory / "data", {"format": "table"}, [])
    for name in "abcdef":
        download.file(f"{name}.nii")
    return read(download, table=download.file("scans.csv", text.encode()), **settings)


def get_conversion_labels(cohort):
    labels = label_scans(cohort, "smci_vs_pmci", 36)
    return dict(zip(labels.session, labels.label, strict=True))


@pytest.mark.parametrize("cap", ["89+", ">89", "≥ 90", "90 or older"])
def test_a_capped_age_without_dates_gives_no_conversion_label(tmp_path, cap):
    rows = f"x,y0,a.nii,88,MCI\nx,y2,b.nii,{cap},MCI\nx,y5,,{cap},AD"
    cohort = read_table(tmp_path, f"subject,session,path,age,diagnosis\n{rows}")
    assert get_conversion_labels(cohort) == {}
    assert "age is a lower bound; time unknown" in cohort.scans.note[1]


def test_equal_capped_ages_are_separate_visits_in_any_row_order(tmp_path):
    rows = ["x,a.nii,89,CN", "x,b.nii,89+,CN", "x,c.nii,89+,MCI", "x,,89+,AD", "y,d.nii,89+,AD"]
    for ordered in (rows, rows[::-1]):
        cohort = read_table(tmp_path, "\n".join(["subject,path,age,diagnosis", *ordered]))
        used = cohort.used
        assert used.session.tolist() == ["age89p00", "age89p00n1", "age89p00n2", "age89p00"]
        assert used.diagnosis.tolist() == ["CN", "CN", "MCI", "AD"]
    assert label_scans(cohort, "ad_vs_cn", None).query("subject == 'y'").label.tolist() == [1]


def test_dates_give_the_times_and_ages_of_capped_visits(tmp_path):
    header = "subject,session,path,age,diagnosis,date\n"
    rows = "x,y0,a.nii,88,MCI,2010-01-20\nx,y3,b.nii,89+,MCI,2013-01-20\nx,y5,,89+,AD,2015-01-20"
    for first_age, is_exact in (("88", True), ("89+", False)):
        cohort = read_table(tmp_path, header + rows.replace("88", first_age))
        assert cohort.visits.years.tolist() == pytest.approx([0, 3, 5], abs=0.01)
        assert cohort.scans.age.tolist() == pytest.approx(
            [88, 91] if is_exact else [89, 92], abs=0.01
        )
        assert cohort.scans.note.str.contains("lower bound").tolist() == [not is_exact] * 2
    with pytest.raises(StudyError, match=r"row 3, column 'age': '89\+' is above the age"):
        read_table(tmp_path, header + rows.replace("88", "70"))


@pytest.mark.parametrize(
    ("cap", "other_age", "is_capped"), [("89+", 95, True), ("89", 70, True), ("89", 95, False)]
)
def test_bids_caps_ages_at_89_unless_it_has_a_higher_age(tmp_path, cap, other_age, is_capped):
    files = {
        "participants.tsv": f"participant_id age\nsub-b {other_age}",
        "sub-a/sub-a_sessions.tsv": f"session_id age diagnosis\nses-1 88 MCI\nses-2 {cap} AD",
    }
    cohort = read(write_bids(tmp_path, ["a/1", "a/2", "b/1"], files))
    assert cohort.scans.years.isna().tolist() == [False, is_capped, False]


def test_a_capped_miriad_age_gives_no_time(tmp_path):
    download = loni.empty(tmp_path / "data", "miriad")
    for number in (1, 2, 3):
        download.file(f"miriad_901_AD_F_0{number}_MR_1.nii")
    rows = "miriad_901_1_MR_1,88.5\nmiriad_901_2_MR_1,89+\nmiriad_901_3_MR_1,0"
    download.file("clinical/sessions.csv", f"MR ID,Age\n{rows}".encode())
    assert read(download).scans.years.isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["70,", "71,", "0,"], "row 4, column 'age': '0' is a placeholder"),
        (["70,", "71,", "7.2,"], r"row 4 \(subject x\): implausible .* 6\d years from .*row [23]"),
        (["70,", "99,", "71,"], r"row 3 \(subject x\): implausible"),
        (["70,2011-03-04", ",2012-03-04", ",1913-03-04"], r"row 4 \(subject x\): implausible"),
        (["70,2011-03-04", ",2112-03-04", ",2013-03-04"], r"row 3 \(subject x\): implausible"),
        (["70,2005-03-04", ",2006-03-04", ",1970-01-01"], r"row 4 \(subject x\): implausible"),
        (["110,2001-03-04", ",2002-03-04", ",2021-03-04"], r"row 4 .* an age of 130\.0"),
        (["30,", "52,", "75,"], r"row [24] \(subject x\): implausible"),
    ],
)
def test_an_implausible_time_in_a_table_names_its_row(tmp_path, times, message):
    rows = [f"x,{name}.nii,MCI,{time}" for name, time in zip("abc", times, strict=True)]
    with pytest.raises(StudyError, match=message):
        read_table(tmp_path, "\n".join(["subject,path,diagnosis,age,date", *rows]))


def test_a_follow_up_of_35_years_is_plausible(tmp_path):
    cohort = read_table(tmp_path, "subject,path,age\nx,a.nii,50\nx,b.nii,70\nx,c.nii,85")
    assert cohort.used.years.tolist() == [0, 20, 35]


def test_a_placeholder_in_a_bids_scans_table_names_its_row(tmp_path):
    files = {"participants.tsv": "participant_id age\nsub-a 70"}
    for number, day in enumerate(["2011-03-04", "2012-03-04", "1900-01-01"]):
        files[f"sub-a/ses-{number}/sub-a_ses-{number}_scans.tsv"] = f"filename acq_time\nx {day}"
    with pytest.raises(StudyError, match=r"^\S*ses-2_scans\.tsv, row 2 \(subject a\): implausible"):
        read(write_bids(tmp_path, ["a/0", "a/1", "a/2"], files))


@pytest.mark.parametrize("day", [-39520, 10**12])
def test_an_oasis3_visit_on_an_implausible_day_is_excluded(tmp_path, day):
    download = downloads.oasis3(tmp_path / "data", each=1)
    expected = read(download)
    with next(download.root.rglob("*UDSb4_cdr.csv")).open("a") as file:
        file.write(f"OAS39001,{day},1,AD Dementia\n")
    cohort = read(download)
    assert cohort.scans.to_csv() == expected.scans.to_csv()
    assert cohort.visits.to_csv() == expected.visits.to_csv()
    assert "UDSb4_cdr.csv, row 7 (subject OAS39001): implausible" in cohort.notes[0]


@pytest.mark.parametrize("day", ["1999-09-09", "2111-03-04"])
def test_adni_excludes_the_visit_and_the_image_with_a_placeholder_date(tmp_path, day):
    download = loni.adni(tmp_path / "data", each=1, merge=True)
    expected = read(download)
    source = loni.series(download, "001_S_9001", "MPRAGE", day, 77)
    with next(download.root.rglob("ADNIMERGE_02*")).open("a") as file:
        file.write(f"9001,001_S_9001,bl,{day},Dementia,AD,75.5,{day},Male\n")
    cohort = read(download)
    assert cohort.used.to_csv(index=False) == expected.used.to_csv(index=False)
    assert cohort.visits.to_csv() == expected.visits.to_csv()
    assert cohort.scans.set_index("source").reason[source] == "implausible date or age"


@pytest.mark.parametrize("first_row", ["-9999,70", "0,0"])
def test_a_placeholder_in_the_first_oasis2_row_does_not_shift_other_ages(tmp_path, first_row):
    download = loni.empty(tmp_path / "data", "oasis2")
    rows = ["MRI ID,MR Delay,Age,CDR"]
    for number, time in enumerate([first_row, "731,72", "1461,74"], 1):
        download.file(f"OAS2_9001_MR{number}/RAW/mpr-1.nii")
        rows.append(f"OAS2_9001_MR{number},{time},0")
    download.file("clinical/oasis_longitudinal.csv", "\n".join(rows).encode())
    assert read(download).used.age.tolist()[-2:] == pytest.approx([72, 74], abs=0.01)


def test_a_placeholder_birth_date_gives_no_age(tmp_path):
    download = loni.empty(tmp_path / "data", "adni")
    loni.series(download, "001_S_9001", "MPRAGE", "2006-03-04", 77)
    for birth in ("01/1900", "03/1999"):
        download.file("clinical/PTDEMOG.csv", f"RID,PTDOB\n9001,{birth}".encode())
        assert "age unknown" in read(download).used.note[0]


@pytest.mark.parametrize("seed", range(2))
def test_one_anonymised_bids_date_leaves_the_times_to_the_ages(tmp_path, seed):
    generator = random.Random(seed)
    years = [0, *sorted(generator.sample([0.25, 0.5, 1, 2, 5], 2))]
    day = generator.choice(["1900-01-01", "1925-06-15"])
    rows = [f"ses-{n} {70.5 + year} {day if seed % 2 else 'n/a'}" for n, year in enumerate(years)]
    files = {"sub-a/sub-a_sessions.tsv": "\n".join(["session_id age acq_time", *rows])}
    for n in range(3):
        files[f"sub-a/ses-{n}/sub-a_ses-{n}_scans.tsv"] = f"filename acq_time\nx {day}T0{n}:00:00"
    assert read(write_bids(tmp_path, ["a/0", "a/1", "a/2"], files)).used.years.tolist() == years


def test_a_table_tells_an_anonymised_date_from_two_sessions_of_one_day(tmp_path):
    rows = "x,,a.nii,70.1,1900-01-01\nx,,b.nii,70.6,1900-01-01\n"
    rows += "y,1,c.nii,60,2011-03-04\ny,2,d.nii,,2011-03-04"
    used = read_table(tmp_path, f"subject,session,path,age,date\n{rows}").used
    assert used.years.tolist() == [0, 0.5, 0, 0]
    assert used.age.tolist() == [70.1, 70.6, 60, 60]
