"""The sentences of the methods, from the settings that ran and the records that they left."""

from collections.abc import Iterator

from p2p_models.analysis.bootstrap import CONFIDENCE, N_RESAMPLES
from p2p_models.analysis.cautions import listed
from p2p_models.derivatives import SPACE
from p2p_models.report import credits
from p2p_models.report.blocks import counted
from p2p_models.report.content import DatasetResults, ExperimentResults, StudyResults
from p2p_models.report.credits import Work
from p2p_models.report.runs import records
from p2p_models.training.store import Record

EXTRACTIONS = {"synthstrip": credits.SYNTHSTRIP, "deepbet": credits.DEEPBET}
# The words for each choice, and the outside work that they cite.
REGISTRATIONS: dict[str, tuple[str, Work | None]] = {
    "affine": ("an affine transform", None),
    "bspline": ("an affine transform and a B-spline warp with knots {:g} mm apart", None),
    "ants": ("ANTs' SyN", credits.SYN),
    "fsl": ("FSL's FLIRT and FNIRT", credits.FSL),
}
ANALYSES: dict[str, tuple[str, Work | None]] = {
    "calibration": (
        "Probabilities were calibrated by Platt scaling in each fold that had enough validation "
        "people, elsewhere shrunk towards the base rate if a network was overconfident, and "
        "scored by the Brier score",
        None,
    ),
    "comparisons": ("Models were compared on the same resamples of people", None),
    "survival": (
        "At landmarks from 0 to 24 months, ridge Cox models of conversion were fitted inside each "
        "fold on the principal components of a model's summary, shrunk on subjects whom no "
        "network was trained on, and scored on its test people by Harrell's C, time-dependent AUC "
        "and calibration, with lifelines",
        credits.LIFELINES,
    ),
    "horizons": (
        "Held-out probabilities were scored for conversion within 6 to 36 months of each scan, "
        "by an AUC weighted for censoring",
        None,
    ),
    "confounds": (
        "Confounds were examined by linear probes of the embeddings before and after "
        "residualising, by HSIC, and by equalised-odds gaps",
        None,
    ),
    "robustness": (
        "A sample of test scans was perturbed by rotations, translations, and MONAI's bias "
        "fields, contrast changes and Gibbs ringing, and preprocessed and scored again, except "
        "where the model read a transform that no native scan could reproduce",
        credits.MONAI,
    ),
    "explain": (
        "Test predictions were explained by the parcels' gates and by integrated gradients of the "
        "class-1 margin from the mean embedding of the training controls, which were checked by "
        "an insertion test against random parcels and randomised weights",
        None,
    ),
}


class Prose:
    """Yields sentences, and keeps the `works` and other `packages` that they rest on."""

    def __init__(self, study: StudyResults) -> None:
        self.study = study
        self.works: list[Work] = []
        self.packages: list[str] = []

    def cite(self, words: str, work: Work | None) -> str:
        if work is None:
            return words
        self.works.append(work)
        return f"{words} ({work.cited})"

    def preprocessing(self, dataset: DatasetResults) -> Iterator[str]:
        if dataset.phantom:
            yield (
                f"The dataset “{dataset.name}” held {len(dataset.qc):,} synthetic 96³ volumes of "
                "16 geometric parcels, used as generated."
            )
            return
        source = "simulated people" if dataset.simulated else f"format {dataset.format}"
        yield f"The scans of “{dataset.name}” ({source}) were {listed(self._steps(dataset))}."
        if count := _noted(dataset, "converted from DICOM"):
            converter = self.cite("dcm2niix", credits.DCM2NIIX)
            yield f"DICOM ({counted(count, 'scan')}) was first converted by {converter}."
        if count := _noted(dataset, "no bias field"):
            yield f"N4 was left out for {counted(count, 'scan')} with normalised intensities."
        for verb, names in (("kept", dataset.settings.keep), ("dropped", dataset.settings.drop)):
            if names:
                yield f"The study file {verb} {counted(len(set(names)), 'scan')} whatever QC said."

    def _steps(self, dataset: DatasetResults) -> Iterator[str]:
        settings, kind = self.study.preprocessing, dataset.settings.input
        space = f"{self.cite(f'{SPACE} space', credits.TEMPLATE)} at {settings.resolution} mm"
        if kind == "mni":
            yield f"generated in {space}" if dataset.simulated else f"given in {space}"
        else:
            if kind == "raw":
                extraction = EXTRACTIONS[settings.brain_extraction]
                yield self.cite(f"skull-stripped with {extraction.name}", extraction)
            else:
                yield "given without the skull"
            yield self.cite("corrected for bias inside the brain mask with ITK's N4", credits.N4)
            words, work = REGISTRATIONS[settings.registration]
            self.packages.append("torch")  # Every engine starts from an affine fit in it.
            yield self.cite(f"registered to {space} by {words.format(settings.finest_knots)}", work)
        yield "z-scored inside the brain"
        yield "checked against fixed QC limits"

    def experiment(self, experiment: ExperimentResults) -> Iterator[str]:
        negative, positive = experiment.classes
        horizon, parent = experiment.horizon_months, experiment.init_from
        labels = f" (conversion within {horizon:g} months)" if horizon is not None else ""
        own = f", with {listed(experiment.overrides)}" if experiment.overrides else ""
        folds = len(experiment.fold_folders["regional"])
        yield (
            f"The experiment “{experiment.name}” classified {positive} against {negative}{labels} "
            f"in “{experiment.dataset}”, by {folds}-fold cross-validation over people. It "
            f"used the atlas “{experiment.atlas.name}”, the {experiment.recipe} recipe and the "
            f"{experiment.size} size{own}."
        )
        if horizon is not None:
            yield (
                "Scans whose horizon passed the end of the data were excluded, and training and "
                "scores were weighted by the inverse probability of censoring."
            )
        if experiment.changed_diagnosis:
            verb = "kept their label" if experiment.changed_diagnosis == "keep" else "were excluded"
            yield f"Scans taken under a diagnosis outside the baseline's class {verb}."
        if parent:
            yield f"Networks that it shares with “{parent}” started, fold by fold, from those."
        if "sa" in experiment.networks:
            yield _encoder(records(experiment, "sa")[0])
        if cnns := [m for m in ("densenet121", "resnet152") if m in experiment.networks]:
            size = records(experiment, cnns[0])[0]["settings"]["cnn_size"]
            slim = "" if size == "base" else f", and fewer and narrower layers (size {size})"
            yield f"Here {self.cite(listed(cnns), credits.MONAI)} had group norm{slim}."
        if others := [f"“{name}”" for name in experiment.datasets[1:]]:
            yield f"Every fold's models were also tested on {listed(others)}."

    def statistics(self) -> Iterator[str]:
        self.works.append(credits.PAPER)
        yield (
            "The models follow Parcel2Progression (Venkatesh, Madarkar and Mopuri). The baselines "
            "were logistic regressions: regional on each parcel's mean intensity and, where scans "
            "had transforms, its volume, with their rates of change, and on the features of "
            "schedule; schedule on age, visit count and time since the first visit; and metadata "
            "on age, sex, scanner and site. No test visit was predicted from a later one. "
            f"Intervals are {CONFIDENCE:.0%} percentile intervals "
            f"from {N_RESAMPLES:,} bootstrap resamples of people within each class, with the "
            f"trained models held fixed. The seed was {self.study.seed}."
        )
        for product, (words, work) in ANALYSES.items():
            names = [
                f"“{each.name}”" for each in self.study.experiments if product in each.products
            ]
            if len(names) == len(self.study.experiments):
                yield f"{self.cite(words, work)}."
            elif names:
                yield f"In {listed(names)}, {self.cite(words[0].lower() + words[1:], work)}."


def _noted(dataset: DatasetResults, words: str) -> int:
    """How many scans have these words in the notes that their steps left."""
    return dataset.qc["notes"].astype("string").str.contains(words, regex=False).sum()


def _encoder(run: Record) -> str:
    settings = run["settings"]
    inputs = f"{'standardised' if settings['standardise'] else 'raw'} patches"
    inputs += " with their log-Jacobian" if run["jacobian"] else ""
    if (cap := settings["token_cap"]) and settings["grouping"] != "late":
        inputs += f", at most {cap} of each parcel in a training step"
    return f"The parcel encoder was {settings['width']} wide and saw {inputs}."
