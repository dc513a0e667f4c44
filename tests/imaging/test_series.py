"""Choosing among the series of a DICOM directory. A series is identified by its maximum."""

import itertools

import nibabel as nib
import numpy as np
import pydicom
import pytest
from pydicom.dataset import FileMetaDataset

from p2p_models.derivatives import ScanFiles
from p2p_models.errors import ScanError
from p2p_models.imaging.dicom_files import list_series
from p2p_models.imaging.qc import qc_table
from p2p_models.imaging.records import Record
from p2p_models.imaging.series import rank_series
from p2p_models.imaging.source import read_source
from tests.imaging.heads import write_series
from tests.imaging.test_dicom import small

ECHO_NAME = "{number}-{index}-%s.dcm"


def write_volume(directory, number, description="t1_mprage", image_type="M", value=None, **tags):
    tags = {"ImageType": ["ORIGINAL", "PRIMARY", *image_type.split()]} | tags
    image = small(value or number)
    return write_series(image, directory, number, SeriesDescription=description, **tags)


def read_maximum(source, **options):
    return read_source(source, **options)[0].dataobj.max()


def list_numbers(directory):
    return [series.first_file.number for series in rank_series(list_series(directory, None))]


@pytest.mark.parametrize("numbers", list(itertools.permutations([1, 2, 3])))
def test_corrected_series_rank_first_in_any_acquisition_order(tmp_path, numbers):
    for number, image_type in zip(numbers, ["M NORM DIS3D", "M ND NORM", "M ND"], strict=True):
        write_volume(tmp_path, number, image_type=image_type)
    assert list_numbers(tmp_path) == list(numbers)


@pytest.mark.parametrize("implicit_vr", [False, True])
def test_siemens_xa_names_normalisation_in_a_private_frame_element(tmp_path, implicit_vr):
    for number, terms in (5, ["DIS2D"]), (6, ["NORM", "DIS2D"]):
        first, *others = write_volume(tmp_path, number)
        header, frame, private = pydicom.dcmread(first), pydicom.Dataset(), pydicom.Dataset()
        private.add_new(0x00211175, "CS", ["ORIGINAL", "PRIMARY", "M", *terms])
        frame.add_new(0x002111FE, "SQ", [private])
        header.PerFrameFunctionalGroupsSequence, header.NumberOfFrames = [frame], 16
        if implicit_vr:
            header.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        header.save_as(first)
        for path in others:
            path.unlink()
    assert list_numbers(tmp_path) == [6, 5]


def test_qc_table_notes_a_change_of_kind_between_visits(tmp_path):
    scans = [ScanFiles(tmp_path, "1", session) for session in "abc"]
    for files, image_type in zip(scans, ["M NORM", "M NORM", "M"], strict=True):
        write_volume(tmp_path / files.session, 1, image_type=image_type)
        Record(notes=read_source(tmp_path / files.session)[1]).save(files.record)
    notes = qc_table(scans, [], []).notes
    assert notes.str.contains("changed").tolist() == [False, False, True]
    assert "from (thick-slice, intensity-normalised) to (thick-slice)" in notes[2]


def test_the_rows_date_selects_the_examination(tmp_path):
    write_volume(tmp_path, 1, image_type="M NORM", StudyDate="20190402")
    write_volume(tmp_path, 2, StudyDate="20150310")
    write_volume(tmp_path, 3, "t2_tse", StudyDate="20170101")
    assert read_maximum(tmp_path, date="2015-03-10") == 2
    assert read_maximum(tmp_path, date="2019-04-02") == 1
    for date in None, "2016-01-01":
        with pytest.raises(ScanError, match="2015-03-10, 2017-01-01, 2019-04-02"):
            read_maximum(tmp_path, date=date)
    with pytest.raises(ScanError, match="no T1-weighted series"):
        read_maximum(tmp_path, date="2017-01-01")


def test_one_examination_is_used_despite_a_shifted_date(tmp_path):
    for number in 1, 2:
        write_volume(tmp_path, number, StudyDate="19990402")
    assert read_maximum(tmp_path, date="2015-03-10") == 1


def test_undated_examinations_are_rejected(tmp_path):
    for number in 1, 2:
        write_volume(tmp_path, number, StudyInstanceUID=f"1.2.{number}")
    with pytest.raises(ScanError, match="several examinations"):
        read_maximum(tmp_path)


@pytest.mark.parametrize("tags", [{"ContrastBolusAgent": "Gadovist"}, {"description": "T1 3D +C"}])
def test_a_post_contrast_series_is_never_used(tmp_path, tags):
    write_volume(tmp_path, 1, image_type="M NORM", **tags)
    with pytest.raises(ScanError, match="contrast agent"):
        read_maximum(tmp_path)
    write_volume(tmp_path, 2, "angio")
    with pytest.raises(ScanError, match="contrast agent"):
        read_maximum(tmp_path)
    write_volume(tmp_path, 3, "T1 pre")
    assert list_numbers(tmp_path) == [3]


@pytest.mark.parametrize("suffixes", [("_INV1", "_INV2", "_T1_Images", "_UNI_Images"), [""] * 4])
def test_the_uni_image_of_an_mp2rage_is_used(tmp_path, suffixes):
    types = ["ORIGINAL M NORM", "ORIGINAL M NORM", "DERIVED T1_MAP", "DERIVED M UNI"]
    for number, (suffix, image_type) in enumerate(zip(suffixes, types, strict=True), 1):
        write_volume(tmp_path, number, f"t1_mp2rage{suffix}", ImageType=image_type.split())
    assert list_numbers(tmp_path) == [4]


def test_echoes_are_combined_unless_the_scanner_has_done_so(tmp_path):
    for echo_ms, value in (2, 70), (4, 10):
        write_volume(tmp_path, 3, value=value, name=ECHO_NAME % echo_ms, EchoTime=echo_ms)
    assert read_maximum(tmp_path) == pytest.approx(50)
    write_volume(tmp_path, 4, "t1_mprage RMS", "OTHER MEAN")
    assert read_maximum(tmp_path) == 4


def test_echo_files_must_share_a_grid(tmp_path):
    for name, value in ("a.nii", 70), ("b.nii", 10):
        nib.save(small(value), tmp_path / name)
    assert read_maximum(tmp_path / "a.nii", echoes=["b.nii"]) == pytest.approx(50)
    nib.save(nib.Nifti1Image(small().get_fdata(), np.diag([5, 4, 4, 1])), tmp_path / "b.nii")
    with pytest.raises(ScanError, match="grids differ"):
        read_maximum(tmp_path / "a.nii", echoes=["b.nii"])


def test_a_spine_or_a_reformat_is_neither_the_t1_nor_a_repeat(tmp_path):
    write_volume(tmp_path, 1, "t1_mprage_cspine", "M NORM")
    write_volume(tmp_path, 2, image_type="M NORM", BodyPartExamined="CSPINE")
    write_volume(tmp_path, 3, ImageType=["DERIVED", "SECONDARY", "MPR", "NORM"])
    write_volume(tmp_path, 4, "MPRAGE repeat")
    write_volume(tmp_path, 5, BodyPartExamined="HEADNECK")
    assert list_numbers(tmp_path) == [5, 4]


@pytest.mark.parametrize("file_meta_offset", [None, 128, 132])
def test_dicom_without_a_preamble_is_converted(tmp_path, file_meta_offset):
    paths = write_volume(tmp_path, 7)
    expected = read_source(tmp_path)[0]
    for path in paths:
        if file_meta_offset:
            path.write_bytes(path.read_bytes()[file_meta_offset:])
        else:
            header = pydicom.dcmread(path)
            header.preamble, header.file_meta = None, FileMetaDataset()
            header.save_as(path, implicit_vr=True, little_endian=True)
    (tmp_path / "garbage").write_bytes(b"\x08\x00\x05\x00" + np.random.default_rng(0).bytes(999))
    image = read_source(tmp_path)[0]
    assert np.array_equal(image.dataobj, expected.dataobj)
    assert np.array_equal(image.affine, expected.affine)
