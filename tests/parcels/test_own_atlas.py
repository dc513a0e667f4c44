"""A user's atlas, as people save them."""

import nibabel as nib
import numpy as np
import pytest
from pydantic import TypeAdapter

from p2p_models.config.atlas import Atlas, OwnAtlas, atlas_files
from p2p_models.errors import StudyError
from p2p_models.parcels.membership import build_parcellation
from p2p_models.reference_data import find_reference_file

AFFINE = nib.affines.from_matvec(np.diag([2.0, 2, 2]), [-40, -40, -10])
NAMES = "index,name\n1,Left Box\n2,Right Box\n3,Middle\n"
LABELS = np.zeros((41, 20, 15), np.int16)
LABELS[2:9, 3:9, 4:12], LABELS[30:38, 5:15, 2:6], LABELS[18:22, 10:19, 6:9] = 1, 2, 3
MAPS = (LABELS[..., None] == [1, 2, 3]).astype(np.float32)


def nifti(voxels, affine=AFFINE):
    return nib.Nifti1Image(voxels, affine)


def reoriented(image, axes):
    start, end = nib.io_orientation(image.affine), nib.orientations.axcodes2ornt(axes)
    return image.as_reoriented(nib.orientations.ornt_transform(start, end))


def scaled(voxels):
    """Saved as integers with a slope and an intercept."""
    return nib.Nifti1Image(voxels.astype(float), AFFINE, dtype=np.int16)


def with_forms(sform, qform):
    image = nifti(LABELS, None)
    image.set_sform(sform, 0 if sform is None else "mni")
    image.set_qform(qform, 0 if qform is None else "scanner")
    return image


@pytest.fixture
def build(tmp_path):
    def build(image, names=NAMES, file="atlas.nii.gz", resolution=2):
        nib.save(image, tmp_path / file)
        (tmp_path / "names.csv").write_text(names, encoding="utf-8")
        atlas = OwnAtlas(image=tmp_path / file, names=tmp_path / "names.csv")
        return build_parcellation(atlas, tmp_path, resolution)

    return build


def assert_holds_the_boxes(parcellation):
    assert parcellation.names == ["Left Box", "Right Box", "Middle"]
    to_grid = np.linalg.inv(parcellation.grid.affine) @ AFFINE
    for index in range(3):
        voxels = nib.affines.apply_affine(to_grid, np.argwhere(index + 1 == LABELS)).round()
        expected = np.ravel_multi_index(voxels.astype(int).T, parcellation.grid.shape)
        found, probabilities = parcellation.sparse_map(index)
        np.testing.assert_array_equal(found, np.sort(expected))
        np.testing.assert_allclose(probabilities, 1, atol=1e-3)


HALVED = AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
SAME_IMAGES = {
    "labels": nifti(LABELS),
    "labels stored LAS": reoriented(nifti(LABELS), "LAS"),
    "labels stored PIL": reoriented(nifti(LABELS), "PIL"),
    "labels at 1 mm": nifti(LABELS.repeat(2, 0).repeat(2, 1).repeat(2, 2), HALVED),
    "labels with a fourth axis": nifti(LABELS[..., None]),
    "labels with NaN outside": nifti(np.where(LABELS, LABELS, np.nan)),
    "scaled labels": scaled(LABELS),
    "only a qform": with_forms(None, AFFINE),
    "a rounded header": nifti(LABELS, AFFINE + np.pad(np.full((3, 4), 1e-6), [(0, 1), (0, 0)])),
    "probabilities": nifti(MAPS),
    "probabilities stored SLP": reoriented(nifti(MAPS), "SLP"),
    "percentages": nifti((100 * MAPS).astype(np.uint8)),
    "scaled probabilities with ringing": scaled(np.where(np.roll(MAPS, 1, 0) > MAPS, -0.03, MAPS)),
}


@pytest.mark.parametrize("kind", SAME_IMAGES)
def test_every_way_to_save_the_image_gives_the_same_parcels(build, kind):
    assert_holds_the_boxes(build(SAME_IMAGES[kind]))


def test_freesurfers_format_is_read(build):
    assert_holds_the_boxes(build(nib.MGHImage(LABELS, AFFINE), file="atlas.mgz"))


@pytest.mark.parametrize("voxels", [LABELS, MAPS], ids=["labels", "maps"])
@pytest.mark.parametrize(
    "names",
    [
        "index\tname\tcolor\n3\tMiddle\tred\n1\tLeft Box\tred\n2\tRight Box\tred\n",
        "\ufeffName;Index\r\nLeft Box ;1\r\nRight Box;2\r\nMiddle;3\r\n;\r\n",
        'index, name\n0, Background\n1, Left Box\n2,"Right Box"\n3, Middle\n\n',
    ],
)
def test_every_way_to_save_the_names_gives_the_same_parcels(build, voxels, names):
    assert_holds_the_boxes(build(nifti(voxels), names))


def test_maps_may_be_numbered_from_zero_and_labels_with_gaps(build):
    assert_holds_the_boxes(build(nifti(MAPS), "index,name\n0,Left Box\n1,Right Box\n2,Middle"))
    gaps = "index,name\n1000,Left Box\n2000,Right Box\n3000,Middle"
    assert_holds_the_boxes(build(nifti(1000 * LABELS), gaps))


def test_names_stay_text(build):
    assert build(nifti(LABELS), "index,name\n1,007\n2,NA\n3,é").names == ["007", "NA", "é"]


def test_a_faint_map_among_percentages_is_in_percent_too(build):
    parcellation = build(nifti(MAPS * [80, 1, 100]), resolution=1)
    peaks = [parcellation.sparse_map(index)[1].max() for index in range(3)]
    assert peaks == pytest.approx([0.8, 0.01, 1])


def test_a_published_atlas_passes_the_checks(tmp_path):
    directory = find_reference_file("atlases/labels_harvard_oxford.csv").parent
    image, names = directory / "atlas_aal.nii.gz", directory / "labels_aal.csv"
    assert len(build_parcellation(OwnAtlas(image=image, names=names), tmp_path, 2).names) == 120


TILT = nib.affines.from_matvec(nib.eulerangles.euler2mat(x=0.1))
MIRROR = np.diag([-1, 1, 1, 1])
FAULTS = {
    "not in MNI space: only 0%": (nifti(LABELS, np.diag([2, -2, -2, 1]) + 100 * np.eye(4, k=3)),),
    "not in MNI space: its axes are oblique": (nifti(LABELS, TILT @ AFFINE),),
    "does not say which side is left": (with_forms(None, None),),
    "Save it as NIfTI": (nib.AnalyzeImage(LABELS, AFFINE), NAMES, "analyze.img"),
    "qform that mirrors its sform": (with_forms(AFFINE, MIRROR @ AFFINE),),
    "left and right swapped.*'Left Box'": (nifti(LABELS, MIRROR @ AFFINE),),
    "left and right swapped.*'box_R'": (nifti(LABELS), "index,name\n1,box_R\n2,lh.box\n3,c"),
    "three or four axes": (nifti(LABELS[0]),),
    "not whole numbers": (nifti(LABELS * 0.7),),
    "holds no label": (nifti(0 * LABELS),),
    "labels without a name: 3": (nifti(LABELS), "index,name\n0,a\n1,b\n2,c"),
    "without a voxel in MNI space: 'Lost'": (nifti(LABELS), NAMES + "4,Lost"),
    "without a voxel in MNI space: 'Middle'": (nifti(MAPS * [1, 1, 0]),),
    "needs 3 names": (nifti(MAPS), NAMES + "4,Lost"),
    "numbered in a row": (nifti(MAPS), "index,name\n1,a\n2,b\n4,c"),
    "values from 0 to 255": (nifti(255 * MAPS),),
    "values from -1 to 1": (nifti(2 * MAPS - 1),),
    "repeats the name 'a'": (nifti(LABELS), "index,name\n1,a\n2,a \n3,c"),
    "repeats the index 2": (nifti(LABELS), NAMES + "2,Other"),
    "no name for the index 2": (nifti(LABELS), "index,name\n1,a\n2\n3,c"),
    "reserved name 'session'": (nifti(LABELS), "index,name\n1,a\n2,session\n3,c"),
    "columns `index`": (nifti(LABELS), "1,a\n2,b\n3,c"),
    "must be a UTF-8 table": (nifti(LABELS), ""),
    "limit is 2000": (nifti(LABELS), "index,name" + "".join(f"\n{i},p{i}" for i in range(2001))),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(build, message):
    with pytest.raises(StudyError, match=message):
        build(*FAULTS[message])


@pytest.mark.parametrize(
    ("shape", "message"), [((2000,) * 3, "limit"), ((9,) * 3, "cannot be read")]
)
def test_a_header_without_its_voxels_is_refused(tmp_path, shape, message):
    header = nifti(LABELS).header
    header.set_data_shape(shape)
    (tmp_path / "atlas.nii").write_bytes(header.binaryblock + bytes(100))
    (tmp_path / "names.csv").write_text(NAMES)
    atlas = OwnAtlas(image=tmp_path / "atlas.nii", names=tmp_path / "names.csv")
    with pytest.raises(StudyError, match=message):
        build_parcellation(atlas, tmp_path, 2)


def test_only_a_users_files_are_watched_for_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read = TypeAdapter(Atlas).validate_python
    assert atlas_files(read({"image": "a.nii", "names": "a.tsv"})) == [
        tmp_path / "a.nii",
        tmp_path / "a.tsv",
    ]
    assert atlas_files(read("harvard-oxford")) == []
