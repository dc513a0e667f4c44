"""A finished conversion experiment on toy images, and new scans that pass QC."""

from pathlib import Path

import numpy as np
import pandas as pd

from p2p_models.analysis.prognosis import Cox, Prognosis
from p2p_models.derivatives import ScanFiles
from p2p_models.files import write_tsv
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.imaging.records import Record, checksum
from p2p_models.imaging.template import template
from p2p_models.plan import layout
from p2p_models.plan.products import bundle
from p2p_models.prediction.pack import write_bundle
from p2p_models.training.cache import embed
from tests.plan.tables import plan_of, table_dataset
from tests.training import toy

FIRST_ID, N_CONTROLS, N_MCI, WIDTH = 7700123400, 12, 12, 16
PARCELS = dict(zip(["Left Hippocampus", "<b>x</b>", "=c"], toy.PARCELS.values(), strict=True))
LINES = {0: (2.0, 0.5), 1: (0.5, -1.0)}  # Each fold's calibration.
PRIOR_SHIFT = -0.7


def brain(seed):
    """The template with noise, stored LAS."""
    voxels = template(2)
    noise = np.random.default_rng(seed).normal(1, 0.03, voxels.shape)
    return (voxels * noise).astype(np.int16)


def write_brain(path, seed):
    save_image(new_image(brain(seed), toy.GRID.affine, "mni"), path)
    return path


def plan_experiment(folder, **entry):
    """Controls of 60 to 82 with one scan, and people with MCI from 70 to 82 with two."""
    rows = [(FIRST_ID + n, "v0", 60 + 2 * n, "CN", True) for n in range(N_CONTROLS)]
    for n in range(N_MCI):
        person, age = FIRST_ID + N_CONTROLS + n, 70 + n
        rows += [(person, f"v{visit}", age + visit, "MCI", True) for visit in range(2)]
        rows += [(person, "v2", *((age + 2, "AD") if n % 2 else (age + 5, "MCI")), False)]
    table = pd.DataFrame(rows, columns=["subject", "session", "age", "diagnosis", "scanned"])
    names = table["subject"].astype(str) + table["session"] + ".nii.gz"
    table["path"] = names[table.pop("scanned")]
    for name in table["path"].dropna():
        (folder / name).write_text(name)
    table.to_csv(folder / "scans.csv", index=False)
    return plan_of(
        folder,
        datasets={"clinic": table_dataset(folder, input="mni")},
        preprocessing={"resolution": 2, "brain_extraction": "deepbet"},
        atlas="harvard-oxford-65",
        experiments={"conversion": {"task": "smci_vs_pmci", "size": "tiny"} | entry},
    ).experiments["conversion"]


def finish_experiment(experiment):
    """Write what the bundle is made from, under the working folder."""
    home, labels = experiment.home, experiment.labels["clinic"]
    toy.write_scans(labels, home.derivatives, darkening=1, transforms=False)
    atlas = toy.write_atlas(Path(experiment.atlas.file), PARCELS)
    qc = home.used[["subject", "session"]].assign(status="pass")
    qc["checksum"] = [f"{number:032x}" for number in range(len(qc))]
    qc.iloc[-1, -1] = checksum(brain(seed=0)[::-1])
    write_tsv(qc, home.path(layout.QC))
    for row in qc.itertuples():
        files = ScanFiles(home.derivatives, row.subject, row.session)
        Record(checksum=row.checksum).save(files.record)
    volumes = np.random.default_rng(0).lognormal(2, 0.1, (len(qc), len(PARCELS)))
    volumes = qc[["subject", "session"]].assign(**dict(zip(PARCELS, volumes.T, strict=True)))
    write_tsv(volumes, experiment.measured_files("clinic")["volumes"])

    for fold in experiment.folds:
        rows, cache = experiment.rows(fold), Path(experiment.embeddings(fold, "clinic"))
        encoder = experiment.model_folder("sa", fold)
        toy.Cohort(rows, home.derivatives, atlas).train(
            encoder, seed=fold, epochs=3, lr=0.02, jacobian=False
        )
        embed(labels, home.derivatives, encoder, cache)
        for model in ("sl", "pl"):
            out = experiment.model_folder(model, fold)
            toy.train_b(model, rows, cache, out, seed=fold, epochs=3, lr=0.02)
            cox = Path(experiment.path(layout.product("survival")), "cox", model)
            prognosis(fold).save(cox / f"fold-{fold}.json")

    lines = [(m, fold, *LINES[fold], True) for m in experiment.models for fold in experiment.folds]
    write_tsv(
        pd.DataFrame(lines, columns=["model", "fold", "slope", "intercept", "calibrated"]).assign(
            prior_shift=PRIOR_SHIFT
        ),
        Path(experiment.path(layout.product("calibration")), "parameters.tsv"),
    )
    auc = {"dataset": "clinic", "aggregation": "folds", "metric": "auc"}
    scores = {"mean": 0.81, "ci_low": 0.72, "ci_high": 0.93}
    metrics = pd.DataFrame({"model": experiment.models, **auc, **scores})
    write_tsv(metrics, experiment.path(layout.METRICS))


def prognosis(fold):
    """Landmarks 0 and 12, with a follow-up of 30 months in fold 0 and 40 in fold 1."""
    months = np.array([6.0, 18.0, 30.0 + 10 * fold])
    weights = np.random.default_rng(fold).normal(0, 0.2, WIDTH)
    return Prognosis(
        {
            landmark: Cox(np.zeros(WIDTH), weights, months, np.array([0.9, 0.7, 0.5]) ** power, 2)
            for landmark, power in ((0, 1), (12, 2))
        }
    )


def pack(experiment, out):
    write_bundle(bundle.job(experiment), bundle.files(experiment), out)
    return out
