"""Large ventricles are no reason to fail QC, and do not let another contrast pass."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.measures import DEEP_WHITE_MATTER
from p2p_models.imaging.records import Record
from p2p_models.imaging.steps.finish import finish
from p2p_models.imaging.template import template
from p2p_models.imaging.transform import grid_points
from p2p_models.space import mni_grid
from tests.imaging.heads import preprocess, saved
from tests.plan.tables import plan_of, table_dataset, write_table

# The intensities of CSF, grey matter and white matter.
CONTRASTS = {"T1": [30, 85, 120], "T2": [200, 100, 70], "FLAIR": [15, 110, 85], "CT": [8, 38, 29]}


def select_nearest(distances, voxel_count):
    return distances <= np.partition(distances, voxel_count, axis=None)[voxel_count]


def write_scan(files, contrast, ventricle_ml):
    """Finish the template with this contrast and two ellipsoids of CSF. Returns the record."""
    x, y, z = grid_points(mni_grid(2))
    distances = ((abs(x) - 17) / 20) ** 2 + ((y + 17) / 55) ** 2 + ((z - 22) / 24) ** 2
    ventricles = select_nearest(distances, ventricle_ml * 125)
    levels = [2000, 5500, DEEP_WHITE_MATTER + 300]
    image = np.interp(np.where(ventricles, 0, template(2)), levels, CONTRASTS[contrast])
    image += np.random.default_rng(0).normal(0, 1, image.shape)
    finish(image, template(2) > 0, None, files, 2)
    return Record.load(files.record)


@pytest.mark.parametrize("ventricle_ml", [0, 100, 200, 300])
@pytest.mark.parametrize("contrast", CONTRASTS)
def test_the_verdict_depends_on_contrast_and_not_on_ventricles(tmp_path, contrast, ventricle_ml):
    record = write_scan(ScanFiles(tmp_path, "01", "A"), contrast, ventricle_ml)
    assert record.reason.partition(":")[0] == (
        "" if contrast == "T1" else "not a T1-weighted brain"
    )


@pytest.mark.parametrize(
    ("contrast", "engine"),
    [("T1", "affine"), *(pytest.param(c, "bspline", marks=pytest.mark.slow) for c in CONTRASTS)],
)
def test_a_real_brain_with_ventricles_of_200_ml(test_data, tmp_path, contrast, engine):
    brain, labels = (
        nib.load(test_data / f"labelled/1128_{kind}.nii.gz").slicer[::2, ::2, ::2]
        for kind in ("brain", "labels")
    )
    distances = ndimage.distance_transform_edt(~np.isin(labels.dataobj, [51, 52]))
    voxels = np.where(select_nearest(distances, 200 * 125), 290, brain.get_fdata())
    voxels = np.interp(voxels, [290, 840, 1220], CONTRASTS[contrast]) * (voxels > 0)
    source = saved(nib.Nifti1Image(np.float32(voxels), brain.affine), tmp_path / "a.nii")
    _, record = preprocess(source, tmp_path, registration=engine)
    assert record.reason.partition(":")[0] == (
        "" if contrast == "T1" else "not a T1-weighted brain"
    )


@pytest.mark.parametrize(
    ("contrast", "keep"), [("T1", []), ("T2", []), ("FLAIR", []), ("T1", ["sub-03_ses-v1"])]
)
def test_a_finished_study_redoes_only_the_scan_whose_verdict_changes(tmp_path, contrast, keep):
    write_table(tmp_path / "a")

    def plan_dataset():
        datasets = {"a": table_dataset(tmp_path / "a", keep=keep)}
        dataset = plan_of(tmp_path, datasets=datasets).datasets["a"]
        return dataset, {scan: dataset.scan_jobs(scan).register.digest for scan in dataset.scan_ids}

    dataset, original = plan_dataset()
    files = ScanFiles(tmp_path / "results" / dataset.derivatives, "03", "v1")
    write_scan(files, contrast, 200)
    reason = "not a T1-weighted brain: white_matter_rank is 0.5511, below 0.6"
    Record("fail", reason, measures={"white_matter_rank": 0.5511}).save(files.record)

    upgraded = plan_dataset()[1]
    changed = [scan for scan in original if original[scan] != upgraded[scan]]
    assert changed == ([("03", "v1")] if contrast == "T1" and not keep else [])
    write_scan(files, contrast, 200)
    assert plan_dataset()[1] == upgraded
