import errno
import gzip
import tracemalloc
from unittest.mock import Mock

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener

from p2p_models.errors import ScanError
from p2p_models.imaging.read import read_scan
from tests.imaging.heads import SPOT, marked_head, saved, spot, stored_as


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".img", ".img.gz", ".mgz"])
def test_every_format_gives_the_same_head(tmp_path, ending):
    head = stored_as(marked_head(), "LIA")
    image, notes = read_scan(saved(head, tmp_path / f'Zoë\'s "head" $1{ending}'))
    assert np.array_equal(image.dataobj, head.dataobj)
    assert spot(image) == pytest.approx(SPOT, abs=1)
    assert notes == []


def test_a_fourth_axis_of_one_is_dropped(tmp_path):
    head = marked_head()
    path = saved(nib.concat_images([head]), tmp_path / "a.nii")
    assert np.array_equal(read_scan(path)[0].dataobj, head.dataobj)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda v: np.stack([v, v], axis=-1), "not a 3-D image: its shape is 61 × 73 × 61 × 2"),
        (lambda v: v[:, :, 30], "not a 3-D image"),
        (lambda v: v[:, :, 28:33], "not the size of a head scan"),
        (lambda v: v * 0 + 7, "the image is constant"),
        (lambda v: v * np.nan, "the image is constant"),
        (lambda v: v.astype(np.complex64), "not a greyscale image"),
    ],
)
def test_what_is_not_one_volume_is_refused(tmp_path, change, reason):
    head = marked_head()
    path = saved(nib.Nifti1Image(change(head.dataobj), head.affine), tmp_path / "a.nii")
    with pytest.raises(ScanError, match=reason):
        read_scan(path)


def test_voxels_that_are_not_finite_become_zero(tmp_path):
    head = marked_head()
    head.dataobj[30, 30, 30:33] = np.nan, np.inf, -np.inf
    assert not read_scan(saved(head, tmp_path / "a.nii"))[0].dataobj[30, 30, 30:33].any()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mgz"])
@given(share=st.floats(0, 0.97))
def test_a_truncated_file_is_refused(tmp_path_factory, name, share):
    path = saved(marked_head(), tmp_path_factory.mktemp("cut") / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ScanError, match="unreadable file"):
        read_scan(path)


def test_damage_that_only_the_checksum_shows_is_refused(tmp_path):
    content = bytearray(gzip.compress(marked_head().to_bytes(), compresslevel=0))
    content[500_001] ^= 0x10
    (tmp_path / "a.nii.gz").write_bytes(content)
    with pytest.raises(ScanError, match="unreadable file"):
        read_scan(tmp_path / "a.nii.gz")


def test_half_of_a_pair_is_refused(tmp_path):
    saved(marked_head(), tmp_path / "a.img").unlink()
    with pytest.raises(ScanError, match="other file of its pair"):
        read_scan(tmp_path / "a.hdr")


def test_a_huge_claim_is_refused_from_the_header(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((1024, 1024, 1025))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(ScanError, match="too many voxels"):
        read_scan(tmp_path / "a.nii")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nii.bz2", ".hdr", ".hdr.gz"])
@pytest.mark.parametrize("stored_bytes", [0, 600_000])
def test_a_header_that_claims_missing_data_fails_without_allocation(tmp_path, suffix, stored_bytes):
    path = saved(marked_head(), tmp_path / f"a{suffix}")
    header = nib.load(path).header
    header.set_data_shape((512, 512, 512))
    header.set_sform(np.diag([0.25, 0.25, 0.25, 1]), 1)
    with ImageOpener(path, "wb") as file:
        header.write_to(file)
        file.write(bytes(stored_bytes))
    tracemalloc.start()
    try:
        with pytest.raises(ScanError, match="its header claims 536,87"):
            read_scan(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", [".mgh", ".mgz"])
@pytest.mark.parametrize("side", [500, 100_000, 2**21 + 1, 2**31 - 1])
def test_an_mgh_header_that_claims_missing_data_fails(tmp_path, suffix, side):
    header = nib.load(saved(marked_head(), tmp_path / f"a{suffix}")).header
    header["dims"][:3], header["delta"] = side, 0.25
    with ImageOpener(tmp_path / f"a{suffix}", "wb") as file:
        file.write(header.binaryblock)
    with pytest.raises(ScanError, match=r"header claims|unreadable file"):
        read_scan(tmp_path / f"a{suffix}")


@pytest.mark.parametrize(("claimed_bytes", "error"), [(32, MemoryError), (2**31 - 16, ScanError)])
def test_an_extension_is_blamed_only_if_it_is_missing(tmp_path, monkeypatch, claimed_bytes, error):
    head = marked_head()
    head.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"x" * 24))
    content = bytearray(head.to_bytes())
    content[352:356] = np.int32(claimed_bytes).tobytes()
    (tmp_path / "a.nii").write_bytes(content)
    monkeypatch.setattr(nib, "load", Mock(side_effect=MemoryError))  # As under `ulimit -v`.
    with pytest.raises(error):
        read_scan(tmp_path / "a.nii")


def test_a_complete_file_that_exceeds_memory_fails_the_job(tmp_path, monkeypatch):
    path = saved(marked_head(), tmp_path / "a.nii.gz")
    monkeypatch.setattr(ArrayProxy, "__array__", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        read_scan(path)


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EIO, "the disk failed")])
def test_the_scan_is_not_blamed_for_the_machine(tmp_path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(nib, "load", fail)
    with pytest.raises(type(error)):
        read_scan(tmp_path / "a.nii")


def test_nor_for_a_file_whose_disk_is_lost(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_scan(tmp_path / "unmounted/a.nii")
