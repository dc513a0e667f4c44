"""The report of a made-up study as large as config/paper.yaml's. `pytest -s` prints its cost."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from p2p_models.analysis import saliency
from p2p_models.analysis.calibration import calibration_tables
from p2p_models.analysis.horizons import horizon_tables
from p2p_models.analysis.robustness import robustness
from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.template import template
from p2p_models.report.html import write_report
from p2p_models.space import mni_grid
from tests.analysis.confounded import analysed, confounded
from tests.analysis.followed import analyse, followed
from tests.report import made_up

PEOPLE = {"adni": 2200, "aibl": 240, "miriad": 160, "nifd": 200}  # with five scans each
SKILLS = made_up.SKILL | {"pl": 2.4}
NETWORKS = ("sa", "sl", "pl")
FAULTS = {
    "original": [0],
    "bias_field": [0.1, 0.2, 0.3],
    "contrast": [0.5, 1.5, 2],
    "gibbs": [0.1, 0.2, 0.3],
    "rotation": [1, 2],
    "translation": [1, 2],
}


def explained(folder, experiment, dataset):
    """At 1 mm. Every map and scan is a noisy template, which compresses worse than real ones."""
    rng = np.random.default_rng(0)
    rows = experiment.labels.merge(dataset.scans.query("status == 'used'")[[*made_up.KEYS, "age"]])
    parcels = pd.DataFrame({"parcel": [f"Parcel {number}" for number in range(69)]})
    models = pd.DataFrame({"model": NETWORKS})
    values = models.merge(rows[:1000], "cross").merge(parcels, "cross")
    values[["gate", "saliency"]] = rng.random((len(values), 2)) / 35
    cohort = saliency.cohort_saliency(
        values[values.columns.drop(["label", "age"])], rows, ("a", "b")
    )
    unlabelled = values.drop(columns=["label", "age"])
    means = saliency.fold_means(unlabelled, rows)
    differences = saliency.compute_class_differences(unlabelled, rows[:1000], 0)
    effects = models.merge(rows[:250], "cross")
    rankings = ["saliency", "gate", "all", *saliency.CONTROLS]
    for column, options in {"ranking": rankings, "restored": [1, 5]}.items():
        effects = effects.merge(pd.DataFrame({column: options}), "cross")
    effects["gain"] = rng.random(len(effects))

    brain = template(1) * rng.uniform(0.9, 1.1, template(1).shape).astype(np.float32)
    save_image(new_image(brain, mni_grid(1).affine), folder / "brain.nii.gz")
    people = rows.groupby("subject").head(3)[:9]
    for scan in people.itertuples():
        path = ScanFiles(dataset.derivatives, scan.subject, scan.session).preprocessed
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(folder / "brain.nii.gz")
    tables = {
        "cohort_saliency": cohort,
        "maps": cohort[saliency.GROUP].drop_duplicates().assign(file="brain.nii.gz"),
        "fold_saliency": means,
        "fold_agreement": saliency.fold_agreement(means),
        "faithfulness": saliency.faithfulness(effects, 0),
        "faithfulness_test": saliency.evaluate_faithfulness(effects, 0),
        "class_differences": differences,
        "difference_maps": differences[saliency.DIFFERENCE_GROUP]
        .drop_duplicates()
        .assign(file="brain.nii.gz"),
        "rollout": models.merge(people, "cross").assign(probability=0.5, file="brain.nii.gz"),
        "people": values.merge(people[made_up.KEYS]),
    }
    return made_up.product(folder, tables)


def analyses(folder, experiment, dataset):
    """The folders of the two ADNI experiments' analyses."""
    faults = [(name, level) for name, levels in FAULTS.items() for level in levels]
    sample = experiment.predictions.query("model == 'sa' and dataset == 'adni'").sample(200)
    sample = sample.assign(status="pass")
    perturbed = sample.merge(pd.DataFrame(faults, columns=["perturbation", "level"]), "cross")
    scans, times = followed(700)
    models = pd.DataFrame({"model": list(SKILLS)})
    predictions = scans.assign(fold=0, probability=scans["severity"]).merge(models, "cross")
    survival = {
        name: table.drop(columns="model").merge(models[1:], "cross") if "model" in table else table
        for name, table in analyse(scans, times, landmarks=range(0, 25, 6)).items()
    }
    tables = {
        "confounds": analysed(*confounded(1100)),
        "robustness": {"predictions": perturbed, "robustness": robustness(perturbed, 0)},
        "survival": survival,
        "horizons": horizon_tables(predictions, scans, times, 0),
    }
    folders = {name: made_up.product(folder / name, own) for name, own in tables.items()}
    folders["explain"] = explained(folder / "explain", experiment, dataset)
    return (
        {name: folders[name] for name in ("explain", "confounds", "robustness")},
        {name: folders[name] for name in ("explain", "survival", "horizons")},
    )


def calibrated(folder, name, *datasets):
    experiment = made_up.experiment(folder, name, *datasets, skills=SKILLS, folds=5)
    parameters = experiment.predictions[["model", "fold"]].drop_duplicates()
    parameters = parameters.assign(slope=0.8, intercept=0.1, calibrated=True)
    tables = calibration_tables(experiment.predictions, parameters, 0)
    return with_products(experiment, {"calibration": made_up.product(folder / name, tables)})


def with_products(experiment, products, **changes):
    return replace(experiment, products=experiment.products | products, **changes)


def large_study(folder):
    adni, aibl, miriad, nifd = datasets = [
        made_up.dataset(folder, name, people, 5, name, failing=people // 3)
        for name, people in PEOPLE.items()
    ]
    first = calibrated(folder, "adni_diagnosis", adni, aibl, miriad)
    others = [calibrated(folder, f"{d.name}_scratch", d) for d in (adni, aibl, miriad, nifd)]
    others[0] = replace(others[0], classes=("sMCI", "pMCI"))
    others[3] = replace(others[3], classes=("CN", "FTD"))
    tuned = [replace(each, name=f"{each.dataset}_tuned", init_from=first.name) for each in others]
    of_diagnosis, of_conversion = analyses(folder, first, adni)
    tuned[0] = with_products(tuned[0], of_conversion)
    return made_up.study(datasets, [with_products(first, of_diagnosis), *tuned, *others])


@pytest.mark.slow
def test_the_papers_study_with_14000_scans_stays_under_25_mb(tmp_path):
    study, path = large_study(tmp_path), tmp_path / "report.html"
    assert sum(len(dataset.qc) for dataset in study.datasets) == 14_000
    start = time.process_time()
    write_report(study, path)
    print(f"{path.stat().st_size / 1e6:.1f} MB in {time.process_time() - start:.0f} core-seconds")
    page = path.read_text(encoding="utf-8")
    for title in ("Survival", "Horizons", "Confounds", "Robustness", "Saliency viewer"):
        assert f"<h2>{title}</h2>" in page
    assert path.stat().st_size < 25e6
