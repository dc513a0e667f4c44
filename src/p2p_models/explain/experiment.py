"""Filling an experiment's explain folder, one fold at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from p2p_models.analysis.saliency import (
    DIFFERENCE_GROUP,
    GROUP,
    cohort_saliency,
    compute_class_differences,
    evaluate_faithfulness,
    faithfulness,
    fold_agreement,
    fold_means,
)
from p2p_models.cohorts.censoring import select_scored
from p2p_models.derivatives import SCAN
from p2p_models.explain import people, phantom
from p2p_models.explain.faithfulness import compute_insertion_effects
from p2p_models.explain.fold import FoldModel
from p2p_models.explain.maps import parcel_map
from p2p_models.explain.reference import compute_reference
from p2p_models.files import read_tsv, write_tables
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.jobs import progress
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.training.rows import passed
from p2p_models.training.scoring import read_prior_shifts

# By label, since the name of a class is the user's text.
CLASS_MAP = "maps/{model}_label-{label}_age-{age_bin}.nii.gz"
DIFFERENCE_MAP = "maps/{model}_difference_age-{age_bin}.nii.gz"


def explain_experiment(job: Mapping[str, Any], files: Mapping[str, Any], out: Path) -> None:
    """Write every table and volume into `out`, from the plan's `job` and `files`."""
    parcellation = Parcellation.load(files["parcellation"])
    truth = read_tsv(files["truth"][0]) if files["truth"] else None
    tested = [passed(fold["rows"], files["qc"]) for fold in job["folds"]]
    everyone = select_scored(pd.concat(tested, ignore_index=True))
    chosen = people.choose_scans(everyone, job["people"], job["seed"])
    for subject in sorted(set(job["people"] or ()) - set(chosen["subject"])):
        progress.warning("No rollout for sub-%s: none of their scans passed QC.", subject)

    def explain_fold(number: int, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        fold = job["folds"][number]
        reference = compute_reference(passed(fold["controls"], files["qc"]), fold["cache"])
        prior_shifts = read_prior_shifts(fold, {"home_qc": files["qc"]})
        models = [
            FoldModel(model, number, folder, fold["cache"], rows, reference, prior_shifts[model])
            for model, folder in fold["folders"].items()
        ]
        saliency = [model.saliency() for model in models]
        yield "saliency", pd.concat(saliency)
        for model in models:
            yield "effects", compute_insertion_effects(model, job["seed"])
        rollouts = people.Rollouts(fold["encoder"], job["derivatives"], parcellation)
        is_chosen = pd.MultiIndex.from_frame(rows[SCAN]).isin(chosen.set_index(SCAN).index)
        is_in_history = rows.assign(is_chosen=is_chosen)[::-1].groupby("subject").is_chosen.cummax()
        for _, visits in rows.loc[is_in_history].groupby("subject"):
            yield "rollout", rollouts.write(visits, models, out)
        if truth is not None:
            yield "shares", phantom.rollout_shares(saliency[0], truth, rollouts)

    parts = defaultdict(list)
    for number, rows in enumerate(tested):
        for name, table in explain_fold(number, rows) if len(select_scored(rows)) else ():
            parts[name].append(table)
    found = {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}

    saliency = found["saliency"].sort_values("model", kind="stable")
    cohort = cohort_saliency(saliency, everyone, job["classes"])
    means = fold_means(saliency, everyone)
    differences = compute_class_differences(saliency, everyone, job["seed"])
    tables = {
        "saliency": saliency,
        "cohort_saliency": cohort,
        "maps": write_maps(cohort, GROUP, CLASS_MAP, parcellation, out),
        "class_differences": differences,
        "difference_maps": write_maps(
            differences.rename(columns={"mean": "saliency"}),
            DIFFERENCE_GROUP,
            DIFFERENCE_MAP,
            parcellation,
            out,
        ),
        "fold_saliency": means,
        "fold_agreement": fold_agreement(means),
        "faithfulness": faithfulness(found["effects"], job["seed"]),
        "faithfulness_test": evaluate_faithfulness(found["effects"], job["seed"]),
        "rollout": found.get("rollout", pd.DataFrame(columns=people.COLUMNS)),
        "people": saliency.merge(chosen[["subject", "session", "label", "age"]]),
    }
    if truth is not None:
        tables |= phantom.phantom_tables(found["saliency"], truth, found["shares"])
        tables["people"] = phantom.with_severity(tables["people"], truth)
    write_tables(tables, out)


def write_maps(
    table: pd.DataFrame, keys: list[str], pattern: str, parcellation: Parcellation, out: Path
) -> pd.DataFrame:
    """Write a volume of `saliency` for each group of `keys`, and return `keys` and `file`."""
    maps = []
    for group, parcels in table.groupby(keys, sort=False):
        names = dict(zip(keys, group, strict=True))
        file = pattern.format(**names)
        values = parcels.set_index("parcel").loc[parcellation.names, "saliency"].to_numpy()
        volume = parcel_map(values, parcellation)
        save_image(new_image(volume, parcellation.grid.affine, "mni"), out / file)
        maps.append(names | {"file": file})
    return pd.DataFrame(maps, columns=[*keys, "file"])
