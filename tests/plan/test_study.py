import shutil

import pytest

from p2p_models.config.load import load_study
from p2p_models.config.versions import VERSIONS
from p2p_models.errors import StudyError
from p2p_models.files import write_tsv
from p2p_models.plan import layout
from p2p_models.plan.store import make_plan, store_plan, stored_plan
from tests.plan.tables import plan_of, table_dataset, write_table


@pytest.fixture
def datasets(tmp_path):
    write_table(tmp_path / "a")
    return {"a": table_dataset(tmp_path / "a")}


def test_experiments_share_an_encoder_unless_stage_a_differs(tmp_path, datasets):
    experiments = {
        "plain": {},
        "other_head": {"models": ["pl"], "stage_b": {"lr": 0.1}},
        "other_rate": {"stage_a": {"lr": 0.1}},
        "other_atlas": {"atlas": "harvard-oxford-65"},
        "tuned": {"init_from": "plain"},
    }
    plans = plan_of(tmp_path, datasets=datasets, experiments=experiments).experiments
    assert plans["plain"].backbones["sa"].digest == plans["other_head"].backbones["sa"].digest
    assert len({plan.backbones["sa"].digest for plan in plans.values()}) == 4


def test_new_convolutions_train_only_the_networks_that_have_them(tmp_path, datasets, monkeypatch):
    def digests():
        experiments = {name: {"stage_a": {"tokenizer": name}} for name in ("mlp", "densenet")}
        experiments |= {name: {"models": [name]} for name in ("resnet_gru", "vit")}
        plans = plan_of(tmp_path, datasets=datasets, experiments=experiments).experiments
        return {name: plan.metrics.digest for name, plan in plans.items()}

    before = digests()
    monkeypatch.setitem(VERSIONS, "convolutions", 0)
    changed = {name for name, digest in digests().items() if digest != before[name]}
    assert changed == {"densenet", "resnet_gru"}


def test_a_study_of_release_0_1_keeps_its_scans_and_models(tmp_path):
    """Another digest makes users' studies run again, which needs a reason in the changelog."""
    heads = {"format": "simulated", "input": "raw", "people": 20, "folds": 2}
    settings = {"datasets": {"a": heads}, "experiments": {"e": {}}}
    # That study was in /study, as its scans.tsv records.
    scans = plan_of(tmp_path, output="/study", **settings).datasets["a"].cohort.scans
    write_tsv(scans, tmp_path / layout.SCANS.format(dataset="a"))
    (tmp_path / layout.CACHE).mkdir(parents=True)
    plan = make_plan(load_study({"output": tmp_path} | settings))
    assert plan.datasets["a"].qc.digest == "f2a7bc859fed8dac"
    assert plan.experiments["e"].backbones["sa"].digest == "cc4afb5654e20af3"
    assert plan.experiments["e"].stage_b("sl", 0).digest == "071e7b2dbaed1f48"
    assert plan.experiments["e"].metrics.digest == "b9c1d1113acfef05"


def test_a_misspelt_scan_under_drop_is_not_ignored(tmp_path, datasets):
    datasets["a"]["drop"] = ["sub-03_ses-1"]
    with pytest.raises(StudyError, match="Did you mean 'sub-03_ses-v1'"):
        plan_of(tmp_path, datasets=datasets)


def test_a_dropped_scan_gets_no_job(tmp_path, datasets):
    datasets["a"]["drop"] = ["sub-03_ses-v1"]
    plan = plan_of(tmp_path, datasets=datasets).datasets["a"]
    assert len(plan.records) == 23
    assert not any("sub-03_ses-v1" in record for record in plan.records)
    assert ("03", "v1") in plan.qc["scans"]


def test_cluster_jobs_get_the_plan_without_the_data(tmp_path, datasets, monkeypatch):
    monkeypatch.setenv("P2P_OUTPUT", "")  # So that it is put back afterwards.
    study = load_study({"output": tmp_path / "out", "datasets": datasets, "experiments": {"e": {}}})
    plan = make_plan(study)
    expected = plan.experiments["e"].metrics.digest
    store_plan(plan)
    shutil.rmtree(tmp_path / "a")
    elsewhere = load_study({"output": "out", "datasets": datasets})
    assert stored_plan(elsewhere).experiments["e"].predict("a")["folds"]
    assert stored_plan(elsewhere).experiments["e"].metrics.digest == expected


def test_results_without_their_provenance_are_refused(tmp_path, datasets):
    (tmp_path / "out/datasets/a").mkdir(parents=True)
    (tmp_path / "out/datasets/a/scans.tsv").touch()
    with pytest.raises(StudyError, match="stale result"):
        make_plan(load_study({"output": tmp_path / "out", "datasets": datasets}))


def test_an_output_folder_that_snakemake_would_trip_on_is_refused(tmp_path, datasets):
    with pytest.raises(StudyError, match="braces"):
        make_plan(load_study({"output": tmp_path / "run {1}", "datasets": datasets}))


def test_an_output_that_cannot_be_written_is_refused_before_headers_are_cached(tmp_path, datasets):
    (tmp_path / "a/0-0.json").write_text('{"Manufacturer": "Siemens"}')
    (tmp_path / "file").touch()
    with pytest.raises(StudyError, match="cannot be written"):
        make_plan(load_study({"output": tmp_path / "file/out", "datasets": datasets}))
