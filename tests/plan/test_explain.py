import pytest

from p2p_models.config.load import load_study
from p2p_models.errors import StudyError
from p2p_models.plan.products import explain, robustness
from p2p_models.plan.study import Plan


def planned(input="mni", **settings):
    study = {
        "datasets": {"d": {"format": "simulated", "people": 30, "folds": 2, "input": input}},
        "experiments": {"e": {"analyses": ["explain", "robustness"], "size": "tiny"} | settings},
    }
    return Plan(load_study(study)).experiments["e"]


@pytest.fixture(scope="module")
def experiment():
    return planned()


@pytest.mark.parametrize("product", [explain, robustness])
def test_each_person_goes_through_the_fold_that_held_them_out(experiment, product):
    held_out = experiment.label_table["labels"]
    for number, fold in enumerate(product.job(experiment)["folds"]):
        assert set(fold["rows"]["subject"]) == set(held_out.query("fold == @number")["subject"])
        assert fold["encoder"].name == f"fold-{number}"


def test_the_reference_is_of_the_folds_training_controls(experiment):
    for number, fold in enumerate(explain.job(experiment)["folds"]):
        scans = experiment.rows(number).merge(fold["controls"])
        assert set(zip(scans["role"], scans["label"], strict=True)) == {("train", 0)}


def test_robustness_gets_native_scans_where_the_dataset_has_them(experiment):
    assert robustness.job(experiment)["sources"] == {}
    raw = planned(input="raw")
    job = robustness.job(raw)
    assert job["input"] == "raw"
    assert job["sources"] == {s: raw.home.scan_jobs(s).mask["source"] for s in raw.home.scan_ids}


def test_a_person_may_be_named_as_in_a_file_name_but_must_be_in_the_task(experiment):
    subject = experiment.labels["d"]["subject"][0]
    named = explain.job(planned(explain={"people": [f"sub-{subject}"]}))
    assert named["people"] == [subject]
    assert named.digest != explain.job(experiment).digest
    with pytest.raises(StudyError, match=f"has no labelled scan.*Did you mean '{subject}'"):
        planned(explain={"people": [f"{subject}x"]})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["vit"]}, "Add one of sa, sl, pl"),
        ({"stage_a": {"grouping": "late"}}, "stage_a.grouping: late"),
        ({"stage_b": {"temporal": "gru"}}, "stage_b.temporal: gru"),
    ],
)
def test_a_model_without_the_papers_gates_and_attention_is_refused(settings, message):
    with pytest.raises(StudyError, match=message):
        planned(**settings)


def test_a_new_stage_b_is_explained_again_and_leaves_robustness_alone(experiment):
    other = planned(stage_b={"epochs": 3})
    assert explain.job(other).digest != explain.job(experiment).digest
    assert robustness.job(other).digest == robustness.job(experiment).digest
