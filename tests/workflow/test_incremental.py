"""After a finished run, a change reruns what depends on it and nothing else.

The tests take one study through one change after another, so they run in this order. What is
counted is the jobs that really run.
"""

import os
import shutil
from collections import Counter

import nibabel as nib
import pytest

from p2p_models.config.analyses import STANDARD_PRODUCTS
from p2p_models.derivatives import ScanFiles
from p2p_models.reference_data import find_template_file
from tests.workflow.clinic import BRIEF, assert_same_results, clinic_study, dataset, write_brains
from tests.workflow.running import StudyFolder

PER_SCAN = ("mask", "register")
PER_DATASET = Counter(["dataset_tables", "qc", "accept_qc", "measures", "volumes"])
SCORING = Counter(["predict", "metrics", *STANDARD_PRODUCTS, "report"])
STAGE_B = Counter(stage_b=2) + SCORING
STAGE_A = Counter(stage_a=2, embed=2) + STAGE_B
EXPERIMENT = Counter(["labels", "baselines"]) + STAGE_A


def scans(n):
    return Counter(dict.fromkeys(PER_SCAN, n))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def rows(data):
    return write_brains(data, people=12)


@pytest.fixture(scope="module")
def study(tmp_path_factory, data, rows):
    study = clinic_study(tmp_path_factory.mktemp("study"), dataset(data, "home", rows[:6]))
    before = {file: file.stat().st_mtime_ns for file in data.rglob("*")}
    study.run()
    assert {file: file.stat().st_mtime_ns for file in data.rglob("*")} == before
    return study


def test_reordering_rows_adding_a_column_and_reinstalling_run_nothing(study, data, rows, tmp_path):
    dataset(data, "home", rows[:6][::-1].assign(handedness="left"))
    study.reinstall(tmp_path)
    assert "Nothing to be done" in study.run().text


def test_a_copy_of_the_study_and_its_data_only_lists_the_new_paths(study, data, rows, tmp_path):
    data_copy = shutil.copytree(data, tmp_path / "data", copy_function=shutil.copyfile)
    shutil.copytree(study.folder, tmp_path / "study")
    copy = clinic_study(tmp_path / "study", dataset(data_copy, "home", rows[:6]))
    assert copy.run("--dry-run").jobs == Counter(["dataset_tables", "report"])


def test_deleted_derivatives_are_made_again_and_no_model_is(study, rows):
    derivatives = study.output / "datasets/home/derivatives"
    first, second = (ScanFiles(derivatives, *rows.loc[n, ["subject", "session"]]) for n in (0, 1))
    expected = {path: path.read_bytes() for path in (first.preprocessed, second.mask)}
    for path in expected:
        path.unlink()
    jobs = study.run().jobs
    assert jobs - SCORING == Counter(mask=1, register=2, qc=1, accept_qc=1)
    assert {path: path.read_bytes() for path in expected} == expected


@pytest.mark.parametrize("rule", ["register", "parcellation", "measures", "embed"])
def test_a_forced_rule_reruns_what_reads_its_outputs(study, rule):
    expected_jobs = {
        "register": scans(6) - Counter(mask=6) + Counter(["measures", "baselines"]) + STAGE_A,
        "parcellation": Counter(["measures", "baselines"]) + STAGE_A,
        "measures": Counter(["baselines"]),
        "embed": STAGE_B,
    }
    assert study.run("--dry-run", "--forcerun", rule).jobs >= expected_jobs[rule]


def test_a_stage_b_setting_runs_stage_b_onward(study):
    study.settings["experiments"]["first"]["stage_b"] = {"epochs": 1}
    assert study.run().jobs == STAGE_B


def test_a_reverted_setting_trains_nothing_unless_the_encoder_is_trained_again(study, monkeypatch):
    monkeypatch.setitem(study.settings["experiments"]["first"], "stage_b", BRIEF["stage_b"])
    assert study.run("--dry-run").jobs == Counter(restore_stage_b=2) + SCORING
    assert study.run("--dry-run", "--forcerun", "stage_a").jobs == STAGE_A


@pytest.mark.slow
def test_a_reverted_drop_trains_nothing_and_gives_the_same_results(data, rows, tmp_path):
    study = clinic_study(tmp_path, dataset(data, "eight", rows[:8]))
    study.run()
    models = study.output.glob("experiments/first/models/*/fold-*/*")
    paths = [*models, study.output / "experiments/first/predictions.tsv"]
    expected = {path: path.read_bytes() for path in paths}
    study.settings["datasets"]["home"]["drop"] = [
        "sub-{subject}_ses-{session}".format(**rows.loc[0])
    ]
    assert study.run().jobs >= STAGE_A
    study.settings["datasets"]["home"]["drop"] = []
    assert not study.run().jobs.keys() & {*PER_SCAN, "stage_a", "embed", "stage_b"}
    assert {path: path.read_bytes() for path in paths} == expected
    assert "Nothing to be done" in study.run().text


def test_a_corrected_diagnosis_runs_no_image_job(study, data, rows):
    rows.loc[[0, 1], "diagnosis"] = rows.loc[[1, 0], "diagnosis"].to_numpy()
    dataset(data, "home", rows[:6])
    assert study.run().jobs == Counter(["dataset_tables"]) + EXPERIMENT


def test_a_stage_a_setting_runs_stage_a_onward(study):
    study.settings["experiments"]["first"]["stage_a"] = {"epochs": 1}
    assert study.run().jobs == STAGE_A


def test_another_atlas_runs_no_scan(study):
    study.settings["atlas"] = "neuromorphometrics"
    measuring = Counter(["parcellation", "measures", "volumes", "baselines"])
    assert study.run().jobs == measuring + STAGE_A


def test_adding_replacing_and_removing_scans_runs_those_and_the_models(study, data, rows):
    replaced = data / rows.loc[2, "path"]
    image = nib.load(replaced)
    nib.save(nib.Nifti1Image(image.get_fdata()[::-1], image.affine), replaced)
    os.utime(replaced, (1e9, 1e9))  # As from an archive: older than the results.
    dataset(data, "home", rows[:8].drop(index=4))
    assert study.run().jobs == scans(3) + PER_DATASET + EXPERIMENT
    removed = rows.loc[4, "subject"]
    assert removed not in set(study.table("experiments/first/predictions.tsv")["subject"])
    assert removed not in (study.output / "report.html").read_text(encoding="utf-8")


def test_a_dataset_added_to_test_on_is_scored_without_training(study, data, rows):
    study.settings["datasets"]["away"] = dataset(data, "away", rows[8:])
    study.settings["experiments"]["first"]["test_on"] = ["away"]
    jobs = study.run().jobs
    inference = Counter(["embed", "embed", "predict", "metrics", "report"])
    summaries = Counter({name: jobs[name] for name in STANDARD_PRODUCTS})
    assert jobs == scans(4) + PER_DATASET + inference + summaries


def test_an_experiment_on_another_dataset_runs_only_its_own_jobs(study):
    study.settings["experiments"]["second"] = BRIEF | {"dataset": "away", "models": ["sa"]}
    run = study.run()
    assert run.jobs == EXPERIMENT - Counter(stage_b=2)
    assert "experiment=first" not in run.text


def test_the_results_are_those_of_a_run_from_nothing(study, tmp_path):
    fresh = StudyFolder(tmp_path, study.settings)
    fresh.run(*(f"experiments/{name}/metrics.tsv" for name in study.settings["experiments"]))
    assert_same_results(study, fresh)


def test_a_lower_limit_on_failures_trains_nothing_and_leaves_no_report(study, data, rows):
    (data / rows.loc[8, "path"]).write_text("no image")
    del study.settings["experiments"]["second"]
    study.settings["datasets"]["away"]["max_failed"] = 0.5
    study.run()
    study.settings["datasets"]["away"]["max_failed"] = 0.1
    run = study.run(check=False)
    assert run.jobs == Counter(["report"])
    assert "1 of 4 scans fail QC" in run.text
    assert not (study.output / "report.html").exists()


def test_a_new_engine_or_algorithm_runs_that_stage_onward(tmp_path):
    (tmp_path / "one.csv").write_text(f"subject,path,age\n1,{find_template_file()},70\n")
    one = {"format": "table", "table": "one.csv", "input": "stripped"}
    preprocessing = {"registration": "affine", "resolution": 2}
    study = StudyFolder(tmp_path, {"datasets": {"one": one}, "preprocessing": preprocessing})
    target = "datasets/one/qc.tsv"
    study.reinstall(tmp_path / "release")
    study.run(target)
    preprocessing["registration"] = "bspline"
    assert study.run(target).jobs == Counter(["register", "qc"])
    study.edit("config/versions.py", "VERSIONS['mask'] += 1")
    study.edit("imaging/steps/mask.py", "print('The new release ran')")
    run = study.run(target)
    assert run.jobs == Counter(["mask", "register", "qc"])
    assert "The new release ran" in run.text
