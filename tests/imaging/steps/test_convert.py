import nibabel as nib
import numpy as np
import pytest

from p2p_models.derivatives import ScanFiles
from p2p_models.errors import StudyError
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps import convert as module
from p2p_models.imaging.steps.common import converted_file, load_scan
from p2p_models.imaging.steps.convert import convert
from tests.imaging.heads import SPOT, marked_head, saved, spot, stored_as, turned, write_series


def converted(source, root, **reading):
    files = ScanFiles(root, "01", "A")
    convert(source, files, **reading)
    return converted_file(files), Record.load(files.convert_record)


def test_the_checksum_knows_an_image_in_any_format_and_order(tmp_path):
    head, other = marked_head(), marked_head()
    other.dataobj[30, 30, 30] += 1
    write_series(head, tmp_path / "dicom")
    sources = [
        tmp_path / "dicom",
        saved(head, tmp_path / "a.nii"),
        saved(stored_as(head, "ASL"), tmp_path / "b.mgz"),
        saved(other, tmp_path / "c.nii"),
    ]
    *same, different = (converted(source, tmp_path / "out")[1].checksum for source in sources)
    assert len(set(same)) == 1
    assert different not in same


def test_a_copy_is_kept_only_while_it_is_needed(tmp_path):
    write_series(marked_head(), tmp_path / "dicom")
    copy, _ = converted(tmp_path / "dicom", tmp_path / "out")
    assert np.array_equal(nib.as_closest_canonical(nib.load(copy)).dataobj, marked_head().dataobj)
    converted(saved(marked_head(), tmp_path / "a.nii"), tmp_path / "out")
    assert not copy.exists()


def test_a_large_scan_is_converted_again_and_loses_nothing(tmp_path, monkeypatch):
    write_series(turned(marked_head(), 10, -7, 15), tmp_path / "dicom", RescaleSlope=0.37)
    files = ScanFiles(tmp_path / "out", "01", "A")
    convert(tmp_path / "dicom", files)
    from_copy = load_scan(tmp_path / "dicom", files)
    monkeypatch.setattr(module, "MOST_BYTES", converted_file(files).stat().st_size - 1)
    convert(tmp_path / "dicom", files)
    assert not converted_file(files).exists()
    again = load_scan(tmp_path / "dicom", files)
    assert np.array_equal(again.dataobj, from_copy.dataobj)
    assert np.array_equal(again.affine, from_copy.affine)


def test_the_picked_matrix_holds_after_the_copy_is_deleted(tmp_path):
    head = marked_head()
    head.set_qform(head.affine, 1)
    head.set_sform(np.diag([-1, -1, 1, 1]) @ head.affine, 2)
    source, files = saved(head, tmp_path / "a.nii"), ScanFiles(tmp_path, "01", "A")
    convert(source, files, matrix="qform")
    converted_file(files).unlink()
    assert spot(load_scan(source, files)) == pytest.approx(SPOT, abs=1)


def test_a_disk_that_is_not_mounted_is_no_verdict_on_the_scan(tmp_path):
    with pytest.raises(StudyError, match="mounted"):
        converted(tmp_path / "unmounted/a.nii", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("link", "source"), [("a.nii", "a.nii"), ("dicom/1.dcm", "dicom")])
def test_nor_is_a_link_to_such_a_disk(tmp_path, link, source):
    (tmp_path / "dicom").mkdir()
    (tmp_path / link).symlink_to(tmp_path / "unmounted/scan")
    with pytest.raises(StudyError, match="mounted"):
        converted(tmp_path / source, tmp_path / "out")
    assert not (tmp_path / "out").exists()
