"""Datasets of symbolic links, as git-annex and unmounted disks leave them."""

import shutil
from pathlib import Path

import pytest

from p2p_models.errors import StudyError
from tests.cohorts.downloads import DOWNLOADS, read, sidecar
from tests.cohorts.people import Download

pytestmark = pytest.mark.filterwarnings("error")


def replace_with_broken_link(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    path.symlink_to("/unmounted/object")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("clinica", "participants.tsv"),
        ("clinica", "participants.json"),
        ("clinica", "sub-ADNI999S9001/sub-ADNI999S9001_sessions.tsv"),
        ("clinica", "sub-ADNI999S9001/ses-M000/sub-ADNI999S9001_ses-M000_scans.tsv"),
        ("table", "scans.csv"),
        ("adni", "clinical/PTDEMOG_02Jan2025.csv"),
        ("miriad", "clinical/someone_1_2_2025.csv"),
        ("miriad", "clinical"),
    ],
)
def test_a_table_that_is_a_broken_link_is_named(tmp_path, kind, name):
    download = DOWNLOADS[kind](tmp_path / "data", each=1)
    replace_with_broken_link(download.root / name)
    with pytest.raises(StudyError, match=f"{name} is a link that leads nowhere"):
        read(download)


@pytest.mark.parametrize("kind", ["table", "clinica", "miriad", "oasis2", "oasis3"])
def test_scans_behind_broken_links_stop_the_run_unless_allowed(tmp_path, kind):
    download = DOWNLOADS[kind](tmp_path / "data", each=1)
    for path in download.excluded:
        Path(path).unlink()
        Path(path).with_suffix(".hdr").unlink(missing_ok=True)
    if kind == "table":
        download.file("images/rescan.nii.gz")
    for source in list(download.used)[-2:]:
        path = Path(source)
        replace_with_broken_link(path.with_suffix(".hdr") if kind == "oasis2" else path)
    with pytest.raises(StudyError, match=f"2 of {len(download.used)} scans cannot be used"):
        read(download)
    with pytest.raises(StudyError, match="`max_missing` to 2"):
        read(download, max_missing=1)
    assert len(read(download, max_missing=2).used) == len(download.used) - 2


@pytest.mark.parametrize(
    ("kind", "pattern", "count"),
    [
        ("clinica", "sub-*[12]", 2),
        ("clinica", "sub-*1/ses-M000/anat", 1),
        ("adni", "ADNI/*_S_9001/MPRAGE/*", 1),
        ("adni", "ADNI/*_S_9001/MPRAGE/*/*/*.dcm", 2),
    ],
)
def test_broken_links_to_directories_and_slices_are_counted(tmp_path, kind, pattern, count):
    download = DOWNLOADS[kind](tmp_path / "data", each=1)
    replace_with_broken_link(download.root / "README")
    for path in list(download.root.glob(pattern)):
        replace_with_broken_link(path)
    with pytest.raises(StudyError, match=f"lead nowhere: {count}, such as"):
        read(download)


def test_a_table_s_dicom_directory_of_broken_links_is_counted(tmp_path):
    download = Download(tmp_path / "data", {"format": "table"}, [])
    download.file("a.nii")
    replace_with_broken_link(Path(download.file("b/IM0001")))
    table = download.file("scans.csv", b"subject,path,age\n1,a.nii,70\n2,b,70")
    with pytest.raises(StudyError, match="1 of 2 scans cannot be used"):
        read(download, table=table)


@pytest.mark.parametrize(
    ("table", "path"),
    [("../data/t.csv", "a.nii.gz"), ("t.csv", "../data/a.nii.gz"), ("link/../t.csv", "a.nii.gz")],
)
def test_a_path_with_a_parent_component_keeps_the_image_s_link(tmp_path, monkeypatch, table, path):
    download = Download(tmp_path / "data", {"format": "table"}, [])
    image = download.root / "a.nii.gz"
    download.file("a.json", sidecar(("GE", 1.5)))
    image.symlink_to(download.file("store/0a1b"))
    for name in ("t.csv", "../study/t.csv"):
        download.file(name, f"subject,path,age\n1,{path},70".encode())
    (tmp_path / "study/link").symlink_to(download.root / "store")
    monkeypatch.chdir(tmp_path / "study")
    used = read(download, table=table).used
    assert used[["source", "manufacturer"]].to_numpy().tolist() == [[str(image), "GE"]]
