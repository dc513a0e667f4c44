from dataclasses import replace

import pytest

from p2p_models.config.preprocessing import Preprocessing
from p2p_models.files import read_json, write_json
from p2p_models.report.runs import describe_missing_jacobian
from tests.report import made_up


@pytest.mark.parametrize(
    ("input_kind", "knot_spacing", "requested", "used", "expected"),
    [
        ("mni", 2.5, True, False, ["without the log-Jacobian"]),
        ("raw", 2.5, False, False, ["tight warp"]),
        ("raw", 10, False, False, []),
        ("raw", 2.5, True, True, []),
    ],
)
def test_a_missing_jacobian_is_stated(
    tmp_path, input_kind, knot_spacing, requested, used, expected
):
    dataset = made_up.dataset(tmp_path, "home", 20)
    experiment = made_up.experiment(tmp_path, "trial", dataset)
    settings = dataset.settings.model_copy(update={"input": input_kind, "format": "table"})
    study = replace(
        made_up.study([replace(dataset, settings=settings)], [experiment]),
        preprocessing=Preprocessing(knot_spacing=knot_spacing),
    )
    path = experiment.fold_folders["sa"][0] / "settings.json"
    record = read_json(path)
    record["settings"]["jacobian"], record["jacobian"] = requested, used
    write_json(record, path)
    cautions = describe_missing_jacobian(study, experiment)
    assert all(text in caution for text, caution in zip(expected, cautions, strict=True))
