import pytest

from p2p_models.config.load import load_study
from p2p_models.downloads import synthstrip_path
from p2p_models.errors import StudyError
from p2p_models.plan.apart import check_nothing_is_written_in_datasets
from p2p_models.plan.store import make_plan

ADNI = {"format": "adni", "root": "images", "tables": "clinical"}
BIDS = {"format": "bids", "root": "images"}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    (tmp_path / "link").symlink_to("images")


def check(dataset, **settings):
    study = load_study({"datasets": {"a": dataset}} | settings)
    check_nothing_is_written_in_datasets(study, [study.atlas])


@pytest.mark.parametrize("setting", ["output", "resources"])
@pytest.mark.parametrize("folder", ["images", "link/new", "clinical/new", "images/derivatives/a"])
def test_a_folder_in_a_dataset_is_refused_before_anything_is_written(tmp_path, setting, folder):
    with pytest.raises(StudyError, match=f"{setting} folder .* inside the dataset 'a'"):
        make_plan(load_study({"datasets": {"a": ADNI}, setting: folder}))
    assert {path.name for path in tmp_path.rglob("*")} == {"images", "link"}


def test_bids_has_one_place_for_results():
    check(BIDS, output="images/derivatives/p2p")
    with pytest.raises(StudyError, match="inside"):
        check(BIDS, output="images/p2p")


def test_resources_in_a_dataset_may_be_read_but_not_downloaded(tmp_path):
    weights = synthstrip_path(tmp_path / "images/resources")
    weights.parent.mkdir(parents=True)
    weights.touch()
    check(ADNI, resources="images/resources", atlas="neuromorphometrics")
    with pytest.raises(StudyError, match="inside"):
        check(ADNI, resources="images/resources", atlas="harvard-oxford")
