"""The model card, and the limits of a bundle that every page repeats."""

import re

import pandas as pd

from p2p_models.prediction.bundle import Manifest

RESEARCH_ONLY = (
    "For research, not for diagnosis. These models are not a medical device, and no decision "
    "about a person's care should rest on them."
)
SIMULATED = "These models were trained on simulated data, and tell nothing about a real person."


def limits(manifest: Manifest, calibration: pd.DataFrame) -> list[str]:
    """What to distrust in any of the bundle's predictions."""
    raw = calibration.loc[~calibration["calibrated"].astype(bool), "fold"].nunique()
    # A bundle of release 0.1 shrinks nothing, and undoes class weights only by Platt scaling.
    is_first_release = "prior_shift" not in calibration
    has_cohort_prior = not is_first_release or raw == 0
    is_weighted = manifest.horizon_months is not None and not is_first_release
    flat = calibration[calibration["slope"] == 0].groupby("model").size()
    sentences = {
        SIMULATED: manifest.simulated,
        f"Platt scaling is missing in {raw} of {manifest.folds} folds, which had too few "
        "validation people.": raw > 0,
        **{
            f"In {count} of {manifest.folds} folds, {model} was no better than chance on the "
            "validation people, and gives everyone the same probability.": True
            for model, count in flat.items()
        },
        "The models hold only for people who have MCI at every visit given.": manifest.conversion,
        f"A probability reflects the training cohort, with {_counts(manifest)}"
        f"{', weighted for drop-out' * is_weighted}. It is not the risk in a clinic with other "
        "patients or other scanners.": has_cohort_prior,
        "Unless the recipe was the paper's, those folds' probabilities assume two classes of equal "
        "size. Run the study again for a bundle that reflects the cohort.": not has_cohort_prior,
        "This bundle of release 0.1 overstates the probability of conversion if follow-up was "
        "incomplete, and any survival curve is too confident. Run the study again for a new "
        "bundle.": is_first_release and manifest.conversion,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def model_card(
    manifest: Manifest, metrics: pd.DataFrame, calibration: pd.DataFrame, atlas_terms: str
) -> str:
    """Markdown. `atlas_terms` is the licence and citation of the atlas, which the bundle holds."""
    steps = manifest.preprocessing.plain().items()
    facts = {
        "Predicts": f"The probability of {manifest.outcome}, at each visit",
        "Models": ", ".join(manifest.models) or "None of sa, sl and pl, so it cannot predict",
        "Folds": manifest.folds,
        "Survival": f"Cox models on {manifest.cox_model}" if manifest.cox_model else "None",
        "Training data": f"{manifest.dataset}, with {_counts(manifest)}",
        "Training ages": f"{manifest.ages[0]:g} to {manifest.ages[1]:g} years",
        "Training input": manifest.input,
        "Preprocessing": ", ".join(f"{name} {value}" for name, value in steps),
        "Atlas": f"{manifest.atlas}. {atlas_terms}",
        "Made with": f"Parcel2Progression {manifest.release}, bundle format {manifest.format}",
    }
    scores = [
        (row.dataset, row.model, _span(row.mean), _span(row.ci_low, row.ci_high))
        for row in metrics.query("metric == 'auc' and aggregation == 'folds'").itertuples()
    ]
    lines = [
        f"# Model card: {manifest.experiment}",
        f"\n{RESEARCH_ONLY}\n",
        *(f"- **{name}:** {_text(value)}" for name, value in facts.items()),
        "\n## Performance\n",
        "The mean over folds, on people that each fold did not train on. `regional`, "
        "`schedule` and `metadata` are baselines that the networks should beat.\n",
        "| Dataset | Model | AUC | 95% interval |\n|---|---|---|---|",
        *(f"| {' | '.join(row)} |" for row in scores),
        "\n## Limits\n",
        *(f"- {_text(sentence)}" for sentence in limits(manifest, calibration)),
        "\n## Privacy\n",
        "The bundle holds no participant's ID, path or image. It holds a one-way hash of each "
        "training scan, so someone who has a scan can tell whether it was trained on. The weights "
        "derive from participants' data: check the cohort's terms before sharing them.",
        "\n## Use\n",
        "    p2p predict THIS_FOLDER scans.csv --output predictions\n",
    ]
    return "\n".join(lines)


def _span(*values: float) -> str:
    """Too few test people give no interval, and one class gives no AUC."""
    return "not estimable" if pd.isna(values[0]) else " to ".join(f"{v:.3f}" for v in values)


def _counts(manifest: Manifest) -> str:
    (negative, positive), (n_negative, n_positive) = manifest.classes, manifest.people
    return f"{n_positive:,} {positive} and {n_negative:,} {negative} people"


def _text(value: object) -> str:
    """Class and file names are the user's, and must not become markup."""
    return re.sub(r"([\\<>\[\]*`&])", r"\\\1", " ".join(str(value).split()))
