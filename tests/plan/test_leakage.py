import pytest

from p2p_models.errors import StudyError
from tests.plan.tables import plan_of, table_dataset, write_table


@pytest.fixture
def datasets(tmp_path):
    for name in "ab":
        write_table(tmp_path / name)
    return {name: table_dataset(tmp_path / name, cohort=name) for name in "ab"}


TESTED = {"e": {"dataset": "a", "test_on": ["b"]}}
TUNED = {"first": {"dataset": "a"}, "e": {"dataset": "b", "init_from": "first"}}


@pytest.mark.parametrize("experiments", [TESTED, TUNED])
def test_an_image_in_both_datasets_is_refused_even_through_a_link(tmp_path, datasets, experiments):
    plan_of(tmp_path, datasets=datasets, experiments=experiments)
    (tmp_path / "b/5-1.nii.gz").unlink()
    (tmp_path / "b/5-1.nii.gz").symlink_to(tmp_path / "a/2-0.nii.gz")
    with pytest.raises(StudyError, match="sub-02_ses-v0 in 'a' and sub-05_ses-v1 in 'b'"):
        plan_of(tmp_path, datasets=datasets, experiments=experiments)


@pytest.mark.parametrize(
    ("experiments", "cohorts"),
    [
        (TESTED, (None, None)),
        (TUNED, (None, None)),
        (TESTED, ("memory", None)),
        (TESTED, ("memory", "memory")),
        (TUNED, ("ADNI", "adni")),
    ],
)
def test_shared_ids_are_rejected_unless_cohorts_differ(tmp_path, datasets, experiments, cohorts):
    datasets["a"]["cohort"], datasets["b"]["cohort"] = cohorts
    with pytest.raises(StudyError, match=r"share 12 subject ID.*`cohort: b` under datasets\.b"):
        plan_of(tmp_path, datasets=datasets, experiments=experiments)


@pytest.mark.parametrize("subject", ["p007", "P7", "ADNIP007"])
def test_one_shared_id_is_detected_in_another_spelling_until_dropped(tmp_path, subject):
    datasets = {name: table_dataset(tmp_path / name) for name in "ab"}
    for name, shared_id in {"a": "P007", "b": subject}.items():
        scans = write_table(tmp_path / name)
        scans["subject"] = (name + scans["subject"]).replace(f"{name}07", shared_id)
        scans.to_csv(tmp_path / name / "scans.csv", index=False)
    with pytest.raises(StudyError, match=f"share 1 subject ID.*{subject}"):
        plan_of(tmp_path, datasets=datasets, experiments=TESTED)
    datasets["b"]["drop"] = [f"sub-{subject}_ses-v{visit}" for visit in range(2)]
    plan_of(tmp_path, datasets=datasets, experiments=TESTED)


def test_shared_ids_are_detected_through_a_chain_of_init_from(tmp_path, datasets):
    write_table(tmp_path / "c")
    datasets["c"] = table_dataset(tmp_path / "c", cohort="a")
    experiments = TUNED | {"e": TUNED["e"] | {"test_on": ["c"]}}
    with pytest.raises(StudyError, match="trained on 'a' and tested on 'c'"):
        plan_of(tmp_path, datasets=datasets, experiments=experiments)


def test_simulated_datasets_have_distinct_subjects(tmp_path):
    datasets = {name: {"format": "simulated", "people": 20, "folds": 2} for name in "ab"}
    plans = plan_of(tmp_path, datasets=datasets, experiments=TESTED).datasets
    assert set(plans["a"].used["subject"]).isdisjoint(plans["b"].used["subject"])


def test_a_cohort_s_name_in_front_of_an_id_does_not_hide_the_person(tmp_path, datasets):
    rows = write_table(tmp_path / "b")
    rows.assign(subject="ADNI" + rows["subject"]).to_csv(tmp_path / "b/scans.csv", index=False)
    named = {name: settings | {"cohort": "adni"} for name, settings in datasets.items()}
    with pytest.raises(StudyError, match="share 12 subject ID"):
        plan_of(tmp_path, datasets=named, experiments=TESTED)


def test_a_model_is_not_tested_on_the_dataset_that_it_started_from(tmp_path, datasets):
    experiments = TUNED | {"e": TUNED["e"] | {"test_on": ["a"]}}
    with pytest.raises(StudyError, match="cannot be tested on 'a'"):
        plan_of(tmp_path, datasets=datasets, experiments=experiments)


def test_folds_may_not_be_mixed_by_a_detour_through_fewer_folds(tmp_path, datasets):
    experiments = TUNED | {"back": {"dataset": "a", "init_from": "e"}}
    plan_of(tmp_path, datasets=datasets, experiments=experiments)
    datasets["a"]["folds"] = 3
    with pytest.raises(StudyError, match="fewer folds"):
        plan_of(tmp_path, datasets=datasets, experiments=experiments)


def test_a_fold_starts_from_weights_that_never_saw_its_test_people(tmp_path, datasets):
    experiments = {"first": {"dataset": "a"}, "e": {"dataset": "a", "init_from": "first"}}
    plans = plan_of(tmp_path, datasets=datasets, experiments=experiments).experiments
    first, child = plans["first"], plans["e"]
    seen = {
        first.model_file("sa", fold): set(job["rows"].query("role != 'test'")["subject"])
        for fold, job in enumerate(first.backbones["sa"].jobs)
    }
    for fold in child.folds:
        (start,) = child.backbones["sa"].files(fold)["parent"]
        tested = set(child.predict("a")["folds"][fold]["rows"]["subject"])
        assert tested
        assert not tested & seen[start]
