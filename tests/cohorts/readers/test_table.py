"""The `table` format, as people really save it."""

import os
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

from p2p_models.errors import StudyError
from tests.cohorts.downloads import read, sidecar
from tests.cohorts.loni import dicom_header
from tests.cohorts.people import Download

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = """\
subject,session,path,age,diagnosis,date,sex,site,manufacturer,field_strength
007,01,a.nii,70.25,CN,2011-03-04,F,Zürich,Siemens,1.5
007,02,b.nii,71.3,MCI,2012-03-25,F,Zürich,Siemens,3
007,03,,72.3,AD,2013-03-20,F,Zürich,,
8,01,é.nii,81,AD,2011-05-06,M,Malmö,GE,1.5
"""
DATES = ["2011-03-04", "2012-03-25", "2013-03-20", "2011-05-06"]


def with_dates(form):
    text = CLEAN
    for day in DATES:
        text = text.replace(day, form(date.fromisoformat(day)))
    return text


def decimal_commas(text):
    return text.replace(",", ";").replace(".", ",").replace(",nii", ".nii")


HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": decimal_commas(CLEAN),
    "quoted decimal commas": CLEAN.replace("70.25", '"70,25"'),
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "a BOM": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "headers in another case": f"{HEADER.title().replace('_', ' ')}\n{BODY}",
    "values in another case": CLEAN.replace("CN", "cn")
    .replace("Siemens", "SIEMENS")
    .replace(",F,", ",f,"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "synonyms": CLEAN.replace("CN", "Control").replace("AD", "Dementia").replace(",M,", ",male,"),
    "NL": CLEAN.replace("CN", "NL").replace(",1.5", ",1.5T"),
    "typographic text": CLEAN.replace("CN", "\uff23\uff2e\u200b").replace("-", "\u2013"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,,,\n"),
    "a title": "Memory clinic: subject list, 2024\n\n" + CLEAN,
    "missing values spelt out": CLEAN.replace(",,\n", ",NA,#N/A\n").replace("03,,", "03,n/a,"),
    "an index and more columns": "".join(
        f"{n or ''},{line},note\n" for n, line in enumerate(CLEAN.split())
    ),
    "pasted together": CLEAN.replace("\n8,", f"\n{HEADER}\n8,"),
    "zeros kept for Excel": CLEAN.replace("007", '="007"'),
    "Windows paths": CLEAN.replace("a.nii", ".\\a.nii"),
    "US dates": with_dates(lambda day: f"{day.month}/{day.day}/{day:%y}"),
    "British dates": with_dates(lambda day: f"{day:%d/%m/%Y}"),
    "German dates": with_dates(lambda day: f"{day:%d.%m.%Y}"),
    "named months": with_dates(lambda day: f"{day:%d-%b-%y}"),
    "dates with times": with_dates(lambda day: f"{day} 00:00:00"),
    "serial dates": with_dates(lambda day: str((day - date(1899, 12, 30)).days)),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    download = Download(tmp_path_factory.mktemp("table") / "data", {"format": "table"}, [])
    for name in ("a.nii", "b.nii", "c.nii", "é.nii"):
        download.file(name)
    return download


def cohort_from(folder, content, name="scans.csv", **settings):
    path = folder.file(name, content if isinstance(content, bytes) else content.encode())
    return read(folder, table=path, **settings)


def problems(folder, content, **settings):
    with pytest.raises(StudyError) as error:
        cohort_from(folder, content, **settings)
    return str(error.value).replace(f"{folder.root}/", "")


@pytest.fixture(scope="module")
def clean(folder):
    return cohort_from(folder, CLEAN)


def test_a_clean_table(folder, clean):
    columns = ["subject", "session", "source", "age", "diagnosis", "site", "field_strength"]
    assert clean.scans[columns].to_numpy().tolist() == [
        ["007", "01", f"{folder.root}/a.nii", 70.25, "CN", "ZÜRICH", 1.5],
        ["007", "02", f"{folder.root}/b.nii", 71.3, "MCI", "ZÜRICH", 3],
        ["8", "01", f"{folder.root}/é.nii", 81, "AD", "MALMÖ", 1.5],
    ]
    assert clean.visits.diagnosis.tolist() == ["CN", "MCI", "AD", "AD"]
    assert (365.25 * clean.visits.years).round().tolist() == [0, 387, 747, 0]


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_reads_like_a_clean_one(folder, clean, form):
    cohort = cohort_from(folder, FORMS[form])
    assert cohort.scans.to_csv() == clean.scans.to_csv()
    assert cohort.visits.to_csv() == clean.visits.to_csv()


def test_a_workbook_with_typed_cells_a_title_and_another_sheet(folder, clean):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("visits")
    for row in (["Memory clinic"], [], HEADER.split(",")):
        sheet.append(row)
    for line in BODY.split():
        cells = line.split(",")
        typed = {0: int(cells[0]), 3: float(cells[3]), 5: datetime.fromisoformat(cells[5])}
        sheet.append([typed.get(i, cell or None) for i, cell in enumerate(cells)])
        sheet.cell(sheet.max_row, 1).number_format = "0" * len(cells[0])
    book.save(folder.root / "scans.xlsx")
    assert read(folder, table=folder.root / "scans.xlsx").scans.to_csv() == clean.scans.to_csv()


@pytest.mark.parametrize("part", ["xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"])
def test_a_damaged_workbook_is_named(folder, part):
    book = openpyxl.Workbook()
    for line in CLEAN.split():
        book.active.append(line.split(","))
    whole, damaged = folder.root / "whole.xlsx", folder.root / "damaged.xlsx"
    book.save(whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(damaged, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name)[: -200 if name == part else None])
    with pytest.raises(StudyError, match=r"damaged\.xlsx: this is not an xlsx workbook, or it is"):
        read(folder, table=damaged)


def test_all_problems_come_at_once_with_file_row_column_and_cause(folder):
    table = """Title
subject,path,age,date,sex
p_1,a.nii,seventy,2011-03-04,F

p-1,gone.nii,700,2011-02-30,2
,b.nii,70,,
"""
    assert sorted(problems(folder, table).splitlines()) == [
        "scans.csv, row 3, column 'age': 'seventy' is not a number.",
        "scans.csv, row 5, column 'age': '700' is not between 0 and 120.",
        "scans.csv, row 5, column 'date': '2011-02-30' is not a date.",
        "scans.csv, row 5, column 'path': 'gone.nii' does not exist "
        f"(relative paths start at {folder.root}).",
        "scans.csv, row 5, column 'sex': '2' is not M, F or O (or male, female or other).",
        "scans.csv, row 5, column 'subject': 'p-1' and row 3 ('p_1') would get the same BIDS "
        "label. Spell them alike, or rename one.",
        "scans.csv, row 6, column 'subject': an empty cell names nobody.",
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "there is no column 'subject'"),
        ("subject,path,age\n", "found no T1 image"),
        (
            "subject,file,age\n1,a.nii,70",
            "there is no column 'path'. Its columns are: subject, file",
        ),
        ("subject,path,age,Age\n1,a.nii,70,71", "2 columns 'age'"),
        (
            "subject,path,age\n1,a.nii,70,5\n2,b.nii,71",
            "row 2: it has 4 cells and the header has 3",
        ),
        ('subject,path,age\n1,"a.nii,70\n2,b.nii,71', "row 2: a quotation mark"),
        ("subject,path,age\n1,a.nii,", "row 2, column 'age': an empty cell gives no age"),
        ("subject,path,age\ns1,a.nii,70\nS1,b.nii,71", "would get the same BIDS label"),
        ("subject,path,age\n1.23E+11,a.nii,70", "a spreadsheet has rounded"),
        ("subject,path,age\n患者,a.nii,70", "Latin letters or digits"),
        ("subject,path,age,date\n1,a.nii,70,03/04/2011", "'03/04/2011' is ambiguous"),
        (
            "subject,path,age,date\n1,a.nii,70,13/04/2011\n2,b.nii,70,04/13/2011",
            "unlike other rows",
        ),
        (
            "subject,path,age,date\n1,a.nii,70,2011-01-01\n1,b.nii,70,2014-01-01",
            "do not fit their dates",
        ),
        (
            "subject,path,age,date\n1,a.nii,70.2,2011-01-01\n1,b.nii,70.2,2012-01-01\n2,,60,",
            "do not fit their dates",
        ),
        (
            "subject,session,path,age\n1,bl,a.nii,70\n1,m12,b.nii,70\n1,m24,c.nii,70",
            "row 4, column 'age': '70' is this person's age at three sessions",
        ),
        (
            "subject,path,age,date\n1,a.nii,70,2011-04-03 00:00:00\n2,b.nii,70,03/25/2011",
            "row 2, column 'date': '2011-04-03 00:00:00' may have had its day and month exchanged",
        ),
        ("subject,session,path,age\n1,x,a.nii,70\n1,x,b.nii,73", "is also the session of row 2"),
        ("subject,path,age,diagnosis\n1,a.nii,70,CN\n1,b.nii,70,AD", "differs from row 2 ('CN')"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(folder, table, message):
    assert message in problems(folder, table)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_one_image_under_two_people_names_both_rows(folder, link):
    link(folder.root / "c.nii", folder.root / f"{link.__name__}.nii")
    message = problems(folder, f"subject,path,age\n1,c.nii,70\n2,{link.__name__}.nii,70")
    assert "under two people: scans.csv, row 2: c.nii (subject 1), and scans.csv, row 3" in message


def test_the_settings_settle_dates_and_codes(folder):
    table = "subject,path,age,date,diagnosis\n1,a.nii,70,03/04/2011,0\n1,b.nii,,03/04/2013,1.0"
    scans = cohort_from(folder, table, date_order="day_first", diagnoses={0: "CN", 1: "AD"}).scans
    assert scans.session.tolist() == ["20110403", "20130403"]
    assert scans.diagnosis.tolist() == ["CN", "AD"]
    assert scans.age.tolist() == pytest.approx([70, 72], abs=0.01)


def test_sessions_at_one_time_have_a_note(folder):
    table = "subject,session,path,age\n1,v10,a.nii,70\n1,v2,b.nii,70\n1,v11,c.nii,71"
    scans = cohort_from(folder, table).scans
    assert scans.session.tolist() == ["v2", "v10", "v11"]
    assert ["ordered by name" in note for note in scans.note] == [True, True, False]


def test_a_person_with_two_sexes_has_a_note(folder):
    table = "subject,path,age,sex\n1,a.nii,70,M\n1,,71,F\n2,b.nii,70,f\n2,,71,Female\n2,,72,"
    notes = cohort_from(folder, table).scans.note
    assert ["disagree on this person's sex" in note for note in notes] == [True, False]


def test_an_earlier_scan_renames_no_other(folder):
    table = "subject,path,age\n1,a.nii,70.5\n1,b.nii,72\n"
    before, after = (cohort_from(folder, text).scans for text in (table, table + "1,c.nii,69"))
    assert before.session.tolist() == after.session.tolist()[1:] == ["age70p50", "age72p00"]


def test_the_scanner_comes_from_headers_and_follows_their_changes(tmp_path):
    folder = Download(tmp_path / "data", {"format": "table"}, [])
    folder.file("a.nii.gz")
    folder.file("b/series/IM0001", dicom_header(("Philips", 3.0)))
    folder.file("c/damaged.dcm", b"no DICOM")
    for scanner in (("Siemens", 3.0), ("GE", 1.5)):
        folder.file("a.json", sidecar(scanner))
        scans = cohort_from(folder, "subject,path,age\n1,a.nii.gz,70\n2,b,70\n3,c,70").scans
        found = scans[["manufacturer", "field_strength"]].to_numpy()
        assert list(map(tuple, found[:2])) == [scanner, ("Philips", 3.0)]
        assert pd.isna(found[2]).all()


def test_a_nul_affects_only_its_own_cell(folder):
    table = "subject,path,age,diagnosis,site\n1,a.nii\0,70,AD\0,X\0\0\n2,b.nii,71,AD,X"
    scans = cohort_from(folder, table).used
    assert scans[["diagnosis", "site"]].to_numpy().tolist() == [["AD", "X"]] * 2
    message = problems(folder, table.replace("71", "7\0001"))
    assert message.startswith("scans.csv, row 3, column 'age': '7\\x001' contains a NUL")


def test_a_nul_in_one_sidecar_leaves_other_manufacturers(tmp_path):
    download = Download(tmp_path / "data", {"format": "table"}, [])
    for name, padding in (("a", "\\u0000"), ("b", "")):
        download.file(f"{name}.nii")
        download.file(f"{name}.json", f'{{"Manufacturer": "SIEMENS{padding}"}}'.encode())
    scans = cohort_from(download, "subject,path,age\n1,a.nii,70\n2,b.nii,70").scans
    assert scans.manufacturer.tolist() == ["Siemens"] * 2
