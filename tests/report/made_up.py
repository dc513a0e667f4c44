"""A finished study's tables and files, made up without any image or training."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from p2p_models.analysis.comparisons import compute_comparison_tables
from p2p_models.analysis.metrics import first_visits, score
from p2p_models.config.catalogue import BASELINES
from p2p_models.config.dataset import DatasetSettings
from p2p_models.config.models import stage_a, stage_b
from p2p_models.config.preprocessing import Preprocessing
from p2p_models.derivatives import ScanFiles
from p2p_models.files import read_tsv, write_json, write_tables, write_tsv
from p2p_models.imaging.measures import LIMITS
from p2p_models.imaging.picture import PIXELS, save_picture
from p2p_models.parcels.atlases import AtlasDescription
from p2p_models.parcels.coverage import coverage_columns
from p2p_models.report.blocks import file_name
from p2p_models.report.content import DatasetResults, ExperimentResults, StudyResults
from p2p_models.training.selection import decide

ATLAS = AtlasDescription("toy-atlas", "Two parcels.", "CC BY 4.0", "Mapmaker A (2001). An atlas.")
SKILL = {"sa": 1.8, "sl": 2.6, "regional": 2.2, "schedule": 0.0}
FOLDS = 3
KEYS = ["subject", "session"]


def as_written(table, folder):
    """The table with the types that it has after a trip through a file."""
    write_tsv(table, folder / "table.tsv")
    return read_tsv(folder / "table.tsv")


def dataset(folder, name, people, visits=2, format="table", diagnoses=("CN", "AD"), failing=0):
    """People take the diagnoses in turn. The first `failing` scans of the second one fail QC."""
    rng = np.random.default_rng(people)
    person, visit = np.divmod(np.arange(people * visits), visits)
    group, n = person % len(diagnoses), len(person)
    keys = pd.DataFrame({"subject": [f"{p:04}" for p in person], "session": visit.astype(str)})
    age = rng.uniform(60, 85, people)[person] + visit
    scans = keys.assign(age=age, diagnosis=np.array(diagnoses)[group], status="used", reason="")
    scans = scans.assign(sex="F", manufacturer="GE", field_strength=3.0)
    repeat = scans.iloc[:1].assign(status="excluded", reason="a repeat")

    failed = (group == 1) & ((group == 1).cumsum() <= failing)
    qc = keys.assign(
        status=np.where(failed, "fail", "pass"),
        reason=np.where(failed, "poor fit: template_correlation is low", None),
        notes=None,
        **dict.fromkeys(LIMITS, np.nan),
    ).assign(
        template_correlation=rng.uniform(0.7, 0.9, n) - 0.6 * failed,
        brain_volume_ml=rng.normal(1400, 100, n),
        coverage=1.0,
    )
    worst = qc.sort_values("template_correlation").groupby("status").head(12)
    for scan in worst.itertuples():
        noise = rng.integers(0, 256, (PIXELS, 3 * PIXELS, 3), dtype=np.uint8)
        save_picture([noise, noise], ScanFiles(folder / name, scan.subject, scan.session).picture)

    hippocampus = 8 - 0.05 * age - 0.6 * group + rng.normal(0, 0.3, n)
    volumes = keys.assign(
        **{"Left Hippocampus": hippocampus, "Left Lateral Ventricle": age / hippocampus}
    )
    coverage = keys.assign(**dict.fromkeys(coverage_columns(["a", "b"]), 1.0))
    coverage["brain_patches"] = rng.normal(4000 - 300 * group, 100).round()
    tables = [as_written(t, folder) for t in (pd.concat([scans, repeat]), qc, volumes, coverage)]
    return DatasetResults(name, format, DatasetSettings(), *tables, folder / name)


def experiment(folder, name, home, *others, validation_people=3, skills=SKILL, folds=FOLDS):
    rng, folder = np.random.default_rng(0), folder / file_name("experiment", name)
    predictions = []
    for tested in (home, *others):
        passed = tested.qc.query("status == 'pass'")[KEYS]
        rows = passed.merge(tested.scans.query("status == 'used'"))
        label = (rows["diagnosis"] != rows["diagnosis"].iloc[0]).astype(int)
        rows = rows[KEYS].assign(label=label, n_visits=rows.groupby("subject").cumcount() + 1)
        for model, skill in skills.items():
            for fold in range(folds):
                scores = rng.normal(skill * (label - 0.5))
                own = rows.assign(model=model, dataset=tested.name, fold=fold)
                own = own.assign(probability=expit(scores), threshold=0.5)
                held_out = rows["subject"].astype(int) // 4 % folds == fold
                predictions.append(own[held_out] if tested is home else own)
    table = as_written(pd.concat(predictions), folder)
    folders = {
        model: [
            _trained(folder / model / str(fold), model, validation_people, rng)
            for fold in range(folds)
        ]
        for model in skills
    }
    comparisons = compute_comparison_tables(table, home.name, 0)
    return ExperimentResults(
        name=name,
        dataset=home.name,
        classes=("CN", "AD"),
        horizon_months=None,
        recipe="fast",
        size="tiny",
        init_from=None,
        atlas=ATLAS,
        labels=table.query("model == 'sa' and dataset == @home.name")[[*KEYS, "label", "fold"]],
        predictions=table,
        metrics=as_written(score(table, home.name, 0), folder),
        first_visit_metrics=as_written(score(first_visits(table), home.name, 0), folder),
        fold_folders=folders,
        products={"comparisons": product(folder / "comparisons", comparisons)},
    )


def product(folder, tables):
    write_tables(tables, folder)
    return folder


def _trained(folder, model, validation_people, rng):
    person = np.arange(2 * validation_people)
    decision = decide(pd.DataFrame({"subject": person, "label": person % 2}), person % 2, True)
    if model in BASELINES:
        write_json(decision | {"volumes": model == "regional"}, folder / "model.json")
        return folder
    own = {"epochs": 7, "lr": 0.0042}
    settings = stage_a("fast", "tiny", 2, own) if model == "sa" else stage_b("fast", "tiny", own)
    record = decision | {"settings": settings.plain(), "epoch": 5, "jacobian": False}
    write_json(record, folder / "settings.json")
    epoch = np.arange(1, 8)
    loss = 0.7 / epoch + rng.uniform(0, 0.1, 7)
    curves = {"epoch": epoch, "train_loss": loss, "validation_loss": loss + 0.1}
    write_tsv(pd.DataFrame(curves).assign(validation_auc=1 - loss / 2), folder / "curves.tsv")
    return folder


def study(datasets, experiments=(), **preprocessing):
    return StudyResults(0, Preprocessing(**preprocessing), ATLAS, list(datasets), list(experiments))


def given_as(dataset, kind):
    return replace(dataset, settings=DatasetSettings(input=kind))
