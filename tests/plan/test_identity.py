"""Digests follow the content of the input files, not their paths or mtimes."""

import os
import shutil

import nibabel as nib
import numpy as np
import pytest

from p2p_models.config.load import load_study
from p2p_models.derivatives import ScanFiles
from p2p_models.files import write_tsv
from p2p_models.imaging.records import Record
from p2p_models.plan import identity, layout
from p2p_models.plan.fingerprint import fingerprint
from p2p_models.plan.identity import ContentIndex
from p2p_models.plan.job import Job
from p2p_models.plan.store import make_plan
from p2p_models.plan.study import product_plan
from tests.plan.tables import table_dataset, write_table


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "study"
    root.mkdir()
    write_table(root / "a")
    for name in ("atlas.nii", "names.csv"):
        (root / name).write_text(name)
    for path in [*root.glob("a/*.gz"), root / "atlas.nii"]:
        os.utime(path, (1, 1))
    return root


def build_plan(root, *, custom_atlas=False, dataset=None, **options):
    settings = {
        "output": root / "results",
        "datasets": {"a": dataset or table_dataset(root / "a", **options)},
        "experiments": {"e": {"analyses": ["explain", "confounds", "robustness"]}},
    }
    if custom_atlas:
        settings["atlas"] = {"image": root / "atlas.nii", "names": root / "names.csv"}
    return make_plan(load_study(settings))


def get_result_digests(plan):
    experiment = plan.experiments["e"]
    products = [product_plan(name).job(experiment) for name in experiment.settings.products]
    return [job.digest for job in (experiment.label_table, experiment.metrics, *products)]


def get_scan_digests(plan):
    dataset = plan.datasets["a"]
    return {scan: dataset.scan_jobs(scan).register.digest for scan in dataset.scan_ids}


def find_changed_scans(before, plan):
    return {scan for scan, digest in get_scan_digests(plan).items() if digest != before[scan]}


def copy_without_mtimes(root):
    copy = shutil.copytree(root, root.with_name("copy"), copy_function=shutil.copyfile)
    shutil.rmtree(root)
    return copy


def swap_files(first, second):
    temporary = first.rename(first.with_name("temporary"))
    second.rename(first)
    temporary.rename(second)


def write_legacy_scan_table(root, source_directory, dataset=None):
    """Write the scans.tsv of a release without aliases, whose images were in that directory."""
    plan = build_plan(root, dataset=dataset)
    scans = plan.datasets["a"].cohort.scans
    sources = scans["source"].str.replace(str(root), source_directory)
    shutil.rmtree(root / "results")
    (root / "results" / layout.CACHE).mkdir(parents=True)
    write_tsv(scans.assign(source=sources), root / "results" / layout.SCANS.format(dataset="a"))


@pytest.mark.parametrize("dataset", [None, {"format": "simulated", "input": "raw", "folds": 2}])
def test_a_copied_study_keeps_its_digests_and_reads_the_new_paths(root, dataset):
    expected = get_result_digests(build_plan(root, custom_atlas=True, dataset=dataset))
    copy = copy_without_mtimes(root)
    plan = build_plan(copy, custom_atlas=True, dataset=dataset)
    assert get_result_digests(plan) == expected
    jobs = plan.datasets["a"].scan_jobs(plan.datasets["a"].scan_ids[0])
    assert all(job["source"].is_relative_to(copy) for job in jobs)
    assert plan.atlas.parcellation["atlas"].image == copy / "atlas.nii"


@pytest.mark.parametrize("is_legacy", [False, True])
def test_swapped_images_of_equal_size_and_mtime_are_preprocessed_again(root, is_legacy):
    if is_legacy:
        write_legacy_scan_table(root, str(root))
    before = get_scan_digests(build_plan(root))
    swap_files(root / "a/1-0.nii.gz", root / "a/2-0.nii.gz")
    assert find_changed_scans(before, build_plan(root)) == {("01", "v0"), ("02", "v0")}


@pytest.mark.parametrize(
    ("source", "edited"),
    [("a.nii", "a.nii"), ("a.hdr", "a.img"), ("a.PAR", "a.REC"), ("dicom", "dicom/deep/2.dcm")],
)
def test_one_changed_byte_is_detected_at_equal_size_and_mtime(tmp_path, source, edited):
    def identify_source():
        index = ContentIndex(tmp_path / "index.json")
        return index.identify_scans([(str(tmp_path / source), None, None)])

    (tmp_path / "dicom/deep").mkdir(parents=True)
    content = bytearray(2**18)
    for name in (source.replace("dicom", "dicom/1.dcm"), edited):
        (tmp_path / name).write_bytes(content)
        os.utime(tmp_path / name, (1, 1))
    before = identify_source()
    content[2**17] = 1
    (tmp_path / "new").write_bytes(content)
    os.utime((tmp_path / "new").replace(tmp_path / edited), (1, 1))
    assert identify_source() != before


def test_only_new_or_changed_images_are_read(root, monkeypatch):
    read_paths = []
    monkeypatch.setattr(identity, "sha256", lambda path: read_paths.append(path) or path.name)
    build_plan(root).summary()
    assert not read_paths
    get_scan_digests(build_plan(root))
    assert len(read_paths) == 24
    (root / "a/3-1.nii.gz").touch()
    get_scan_digests(build_plan(root))
    assert read_paths[24:] == [root / "a/3-1.nii.gz"]


def test_a_legacy_study_keeps_its_digests_also_after_a_copy(root):
    """The last release without aliases gave this digest to the same files in /tmp/p2p-legacy."""
    write_legacy_scan_table(root, "/tmp/p2p-legacy")
    build_plan(root, matrix="qform", axes="ASL")
    plan = build_plan(copy_without_mtimes(root), matrix="qform", axes="ASL")
    assert plan.datasets["a"].qc.digest == "4d79eeb6d8117712"


def test_a_first_plan_with_other_rows_and_options_does_not_change_legacy_digests(root):
    write_legacy_scan_table(root, str(root))
    dataset = build_plan(root).datasets["a"]
    expected = dataset.qc.digest
    for scan in dataset.scan_ids:
        files = ScanFiles(root / "results" / dataset.derivatives, *scan)
        Record(reading={"matrix": None, "axes": None}).save(files.convert_record)
    (root / "results" / layout.SCAN_ALIASES.format(dataset="a")).unlink()
    table = root / "a/scans.csv"
    original_text = table.read_text()
    table.write_text("\n".join(original_text.splitlines()[:-2]))
    build_plan(root, matrix="qform")
    table.write_text(original_text)
    assert build_plan(root).datasets["a"].qc.digest == expected


def test_a_legacy_alias_is_not_given_to_another_image_of_equal_name_size_and_mtime(root):
    write_legacy_scan_table(root, str(root))
    copy = shutil.copytree(root, root.with_name("copy"))
    (copy / "a/1-0.nii.gz").write_text("b/1-0.nii.gz")
    os.utime(copy / "a/1-0.nii.gz", (1, 1))
    before = get_scan_digests(build_plan(root))
    assert find_changed_scans(before, build_plan(copy)) == {("01", "v0")}


def test_a_legacy_custom_atlas_keeps_its_key_until_its_content_changes(root):
    files = {"image": root / "atlas.nii", "names": root / "names.csv"}
    job = Job(
        "parcellation", after=list(map(fingerprint, files.values())), atlas=files, resolution=1
    )
    expected = f"own-{job.digest}"
    parcellation = root / "results" / layout.PARCELLATION.format(atlas=expected)
    parcellation.parent.mkdir(parents=True)
    parcellation.touch()
    assert build_plan(root, custom_atlas=True).atlas.key == expected
    files["image"].write_text("ATLAS.NII")
    os.utime(files["image"], (1, 1))
    assert build_plan(root, custom_atlas=True).atlas.key != expected
    files["image"].write_text("atlas.nii")
    assert build_plan(copy_without_mtimes(root), custom_atlas=True).atlas.key == expected


@pytest.mark.parametrize("is_legacy", [False, True])
def test_matrix_and_axes_change_only_the_scans_whose_geometry_they_change(root, is_legacy):
    affine = np.diag([8.0, 8, 8, 1])
    qforms = {
        0: (affine, 1),
        1: (affine @ np.diag([-1, 1, 1, 1]), 1),  # Mirrored: unusable without `matrix`.
        2: (affine + np.eye(4, k=3) * 20, 1),  # Shifted: the sform is the default.
        3: (affine, 0),  # No orientation: unusable without `axes`.
        4: (affine + np.diag([0.008, 0, 0, 0]), 1),  # With 1 mm voxels, 0.8% of each volume.
    }
    for subject, (qform, code) in qforms.items():
        image = nib.Nifti1Image(np.zeros((20, 20, 20), np.uint8), None)
        image.set_qform(qform, code)
        image.set_sform(affine, code)
        nib.save(image, root / f"a/{subject}-0.nii.gz")
    if is_legacy:
        write_legacy_scan_table(root, str(root))
    before = get_scan_digests(build_plan(root))
    for options, expected in [
        ({"matrix": "sform"}, {"01"}),
        ({"matrix": "qform"}, {"01", "02", "04"}),
        ({"axes": "ASL"}, {"03"}),
    ]:
        plan = build_plan(root, **options)
        assert find_changed_scans(before, plan) == {(subject, "v0") for subject in expected}
        assert options.items() <= plan.datasets["a"].scan_jobs(("03", "v0")).mask["reading"].items()
    assert find_changed_scans(get_scan_digests(plan), build_plan(root, axes="ASR")) == {
        ("03", "v0")
    }
