import re
from dataclasses import replace
from importlib.metadata import version
from typing import get_args

import pandas as pd
import pytest

from p2p_models.config.analyses import Analysis
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.report import credits, prose
from p2p_models.report.blocks import Paragraph, Table
from p2p_models.report.sections import methods
from tests.report import made_up


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return made_up.dataset(tmp_path_factory.mktemp("clinic"), "clinic", 12, 1)


def text(study):
    return " ".join(block.text for block in methods.blocks(study) if isinstance(block, Paragraph))


@pytest.mark.parametrize(
    ("kind", "settings", "ran"),
    [
        ("raw", {"knot_spacing": 10}, {"N4", "SynthStrip", "knots 10 mm"}),
        ("raw", {"brain_extraction": "deepbet", "registration": "fsl"}, {"N4", "deepbet", "FNIRT"}),
        ("stripped", {"registration": "ants"}, {"N4", "SyN"}),
        ("mni", {"brain_extraction": "deepbet", "registration": "fsl"}, set()),
    ],
)
def test_only_the_steps_that_ran_are_named(clinic, kind, settings, ran):
    told = text(made_up.study([made_up.given_as(clinic, kind)], **settings))
    steps = {"N4", "SynthStrip", "deepbet", "knots 10 mm", "FNIRT", "SyN", "lightning"}
    assert {step for step in steps if step in told} == ran
    assert f"nibabel {version('nibabel')}" in told
    assert ("simpleitk" in told) == ("N4" in ran)
    assert ("antspyx" in told) == ("SyN" in ran)


def table(study, name):
    return next(b for b in methods.blocks(study) if isinstance(b, Table) and b.name == name)


def test_each_citation_has_its_reference_and_licence(clinic, tmp_path):
    plain = made_up.experiment(tmp_path, "plain", clinic)
    full = replace(plain, name="full", products=dict.fromkeys(prose.ANALYSES, tmp_path))
    study = made_up.study([clinic], [plain, full])
    works = table(study, "citations").data.set_index("Resource")
    cited = re.findall(r"\((\S+) (\d{4})\)", text(study))
    assert len(set(cited)) == 6
    for author, year in cited:
        assert works["Cite"].str.match(rf"{author} .*\({year}\)").sum() == 1
    assert works.loc["SynthStrip", "Licence"] == "Weights: MIT or CC BY 4.0"
    assert works.loc["The atlas “toy-atlas”. Two parcels.", "Licence"] == "CC BY 4.0"
    assert credits.NIIVUE.name in works.index
    assert "In “full”, at landmarks" in text(study)
    assert "lifelines" not in text(made_up.study([clinic], [plain]))


def test_what_happened_to_only_some_scans_is_counted(clinic):
    notes = ["converted from DICOM"] * 2 + ["no bias field was removed"] + [None] * 9
    told = text(made_up.study([replace(clinic, qc=clinic.qc.assign(notes=notes))]))
    assert "DICOM (2 scans) was first converted by dcm2niix" in told
    assert "N4 was left out for 1 scan " in told
    assert "dcm2niix" not in text(made_up.study([clinic]))


def test_fsls_own_version_is_given(clinic, tmp_path, monkeypatch):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc" / "fslversion").write_text("6.0.5:9e026117")
    monkeypatch.setenv("FSLDIR", str(tmp_path))
    assert "FSL 6.0.5," in text(made_up.study([clinic], registration="fsl"))


def test_the_stages_times_add_up(clinic):
    times = {"stage": ["mask", "stage_a"], "jobs": [10, 2], "seconds": [300, 10500]}
    study = replace(
        made_up.study([clinic]), stage_times=pd.DataFrame(times | {"peak_mb": [900, 0]})
    )
    assert table(study, "times").shown.to_numpy().tolist()[::2] == [
        ["Conversion, brain mask and bias field", "10", "5.0 min", "30.0 s", "0.9 GB"],
        ["All", "12", "3.0 h", "15.0 min", "0.9 GB"],
    ]


def test_training_is_told_from_the_folds_own_records(clinic, tmp_path):
    experiment = made_up.experiment(tmp_path, "x", clinic)
    study = made_up.study([clinic], [replace(experiment, init_from="first", horizon_months=24)])
    told = text(study)
    for fact in ("3-fold", "within 24 months", "shares with “first”", "standardised patches"):
        assert fact in told
    assert "log-Jacobian" not in told  # The recipe asks for it, but these folds had none.
    networks = table(study, "training").data
    assert (
        networks[["Epochs", "Learning rate", "Epoch used"]].to_numpy().tolist()
        == [["7", "0.0042", "5, 5, 5"]] * 2
    )


def test_every_choice_and_analysis_has_words():
    choices = {name: get_args(f.annotation) for name, f in Preprocessing.model_fields.items()}
    assert set(choices["brain_extraction"]) == set(prose.EXTRACTIONS)
    assert set(choices["registration"]) == set(prose.REGISTRATIONS)
    assert set(get_args(Analysis)) <= set(prose.ANALYSES)


def test_a_package_without_metadata_does_not_stop_the_report(clinic, monkeypatch):
    monkeypatch.setattr(methods, "PACKAGES", ("not-installed",))
    assert "not-installed (version unknown)" in text(made_up.study([clinic]))
