"""The T1 that a visit's listed images give, and its repeats."""

import json
from pathlib import Path

import pytest

from p2p_models.cohorts.candidates import check_image_file
from p2p_models.errors import ScanError, StudyError
from tests.cohorts import loni
from tests.cohorts.downloads import read
from tests.cohorts.people import Download
from tests.imaging.test_series import write_volume

pytestmark = pytest.mark.filterwarnings("error")
TEMPLATE = "space-MNI152NLin6Asym"


def write_bids(directory, names, **sidecars):
    """One subject's images, by the entities after `sub-1`. `sidecars` are by index, as in i0."""
    download = Download(directory / "data", {"format": "bids", "root": str(directory / "data")}, [])
    for index, name in enumerate(names):
        session = name.partition("_")[0] if name.startswith("ses-") else ""
        stem = Path("sub-1", session, "anat", f"sub-1_{name}")
        download.file(f"{stem}.nii.gz")
        if sidecar := sidecars.get(f"i{index}"):
            download.file(f"{stem}.json", json.dumps(sidecar).encode())
    return download


def write_table(directory, rows):
    download = Download(directory, {"format": "table", "table": str(directory / "scans.csv")}, [])
    download.file("scans.csv", "\n".join(["subject,path,age,date", *rows]).encode())
    return download


def list_names(cohort):
    [sources] = cohort.sources.values()
    return [Path(s.path).name.removeprefix("sub-1_").removesuffix(".nii.gz") for s in sources]


@pytest.mark.parametrize(
    ("names", "sidecar", "expected"),
    [
        (["ce-gad_T1w", "ce-none_T1w"], {}, [1]),
        (["run-1_T1w", "run-2_T1w"], {"ContrastBolusIngredient": "GADOLINIUM"}, [1]),
        (["run-1_T1w", "run-2_T1w"], {"SeriesDescription": "T1 post"}, [1]),
        (["run-1_T1w", "run-2_T1w"], {"BodyPart": "CSPINE"}, [1]),
        (["run-1_T1w", "run-2_T1w"], {"SliceThickness": 5}, [1]),
        (["run-1_T1w", "run-2_T1w"], {"ImageType": ["ORIGINAL", "ND"]}, [1, 0]),
        (["run-1_T1w", "run-2_T1w"], {}, [0, 1]),
        (["rec-a_T1w", "rec-norm_T1w"], {}, [1, 0]),
        (["acq-cspine_T1w", "acq-head_T1w"], {}, [1]),
        (["acq-inv1_T1w", "acq-inv2_T1w", "acq-uni_T1w"], {}, [2]),
        (["inv-1_MP2RAGE", "T1map", "UNIT1"], {}, [2]),
        (["echo-1_T1w", "echo-2_T1w", "rec-RMS_T1w"], {}, [2, 0]),
        ([f"{TEMPLATE}_T1w", "zz-1_T1w"], {}, [1]),
    ],
)
def test_bids_images_are_ranked(tmp_path, names, sidecar, expected):
    cohort = read(write_bids(tmp_path, names, i0=sidecar))
    assert list_names(cohort) == [names[index] for index in expected]


def test_a_specific_sidecar_overrides_an_inherited_one(tmp_path):
    download = write_bids(tmp_path, ["run-1_T1w", "run-2_T1w"], i1={"ContrastBolusAgent": "none"})
    download.file("T1w.json", b'{"ContrastBolusAgent": "Gadovist"}')
    assert list_names(read(download)) == ["run-2_T1w"]


def test_echo_files_form_one_scan(tmp_path):
    names = [f"run-{run}_echo-{echo}_T1w" for run in (1, 2) for echo in (1, 2, 10)]
    [sources] = read(write_bids(tmp_path, names)).sources.values()
    actual = [[Path(source.path).name, *source.echoes] for source in sources]
    assert actual == [[f"sub-1_{name}.nii.gz" for name in run] for run in (names[:3], names[3:])]


@pytest.mark.parametrize(
    ("entities", "expected"),
    [({"acq": "b"}, [2]), ({"run": 2}, [1]), ({"acq": None}, [3]), ({"acq": ["b", None]}, [2, 3])],
)
def test_the_study_file_selects_by_entity(tmp_path, entities, expected):
    names = ["acq-a_run-01_T1w", "acq-a_run-02_T1w", "acq-b_T1w", "rec-c_T1w"]
    download = write_bids(tmp_path, names)
    assert list_names(read(download, entities=entities)) == [names[index] for index in expected]
    with pytest.raises(StudyError, match="sets `acq` to z"):
        read(download, entities={"acq": "z"})


def test_a_change_of_kind_is_noted(tmp_path):
    normalised = {"ImageType": ["NORM"]}
    names = [f"ses-{session}_T1w" for session in "123"]
    notes = read(write_bids(tmp_path, names, i0=normalised, i1=normalised)).used.note
    assert notes.str.contains("kind of T1 changed").tolist() == [False, False, True]


def test_a_derivatives_tree_gives_the_image_and_mask_of_the_right_space(tmp_path):
    spaces = ["", "space-MNI152NLin2009cAsym_", f"{TEMPLATE}_res-2_"]
    names = [space + end for space in spaces for end in ("desc-preproc_T1w", "desc-brain_mask")]
    download = write_bids(tmp_path, names)
    for input, index in ("mni", 4), ("stripped", 0):
        cohort = read(download, input=input)
        assert list_names(cohort) == [names[index]]
        assert cohort.sources["1", "1"][0].brain_mask == f"sub-1_{names[index + 1]}.nii.gz"


@pytest.mark.parametrize(
    ("name", "space"),
    [("desc-preproc_T1w", "native"), ("space-MNI152NLin2009cAsym_T1w", "MNI152NLin2009cAsym")],
)
def test_another_space_is_rejected_as_mni_input(tmp_path, name, space):
    with pytest.raises(StudyError, match=f"it is in {space} space"):
        read(write_bids(tmp_path, [name]), input="mni")


def test_plain_bids_names_are_accepted_as_mni_input(tmp_path):
    assert list_names(read(write_bids(tmp_path, ["T1w"]), input="mni")) == ["T1w"]


def test_a_table_excludes_post_contrast_files(tmp_path):
    names = ["a.nii", "b_t1_gd.nii", "c.nii"]
    download = write_table(tmp_path, [f"1,{name},70," for name in names])
    paths = [download.file(name) for name in names]
    download.file("a.json", b'{"ContrastBolusAgent": "Gadovist"}')
    assert read(download).scans.reason.tolist() == ["a contrast agent was used"] * 2 + [""]
    for path in paths[:2]:
        with pytest.raises(ScanError, match="contrast agent"):
            check_image_file(path, "raw")


def test_one_directory_can_hold_the_examinations_of_two_rows(tmp_path):
    write_volume(tmp_path / "dicom", 1, StudyDate="20150310", ContrastBolusAgent="Gadovist")
    download = write_table(tmp_path, ["1,dicom,70,2015-03-10", "1,dicom,,2019-04-02"])
    with pytest.raises(StudyError, match="at two visits"):
        read(download)
    write_volume(tmp_path / "dicom", 2, StudyDate="20190402")
    dates = [source.date for [source] in read(download).sources.values()]
    assert sorted(dates) == ["2015-03-10", "2019-04-02"]


def test_twins_in_two_directories_are_ranked_by_their_headers(tmp_path):
    write_volume(tmp_path / "a", 1)
    write_volume(tmp_path / "b", 2, image_type="M NORM")
    assert list_names(read(write_table(tmp_path, ["1,a,70,", "1,b,70,"]))) == ["b", "a"]


def test_a_repeat_states_how_it_differs_from_the_chosen_t1(tmp_path):
    download = loni.empty(tmp_path / "data", "adni")
    loni.series(download, "999_S_9001", "MPRAGE", "2011-03-04", 1, ("GE", 1.5))
    loni.series(download, "999_S_9001", "MPRAGE", "2011-03-14", 3, ("GE", 3.0))
    [sources] = read(download).sources.values()
    assert [source.differences for source in sources] == ["", "at 3 T, 10 days later"]
