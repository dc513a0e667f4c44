"""Every path that the workflow writes, relative to the output folder, with its wildcards."""

from pathlib import Path

from p2p_models.derivatives import ScanFiles

REPORT = "report.html"
# Beside Snakemake's record of what made each file, so that the two are kept or lost together.
CACHE = ".snakemake/plan"
WEIGHTS_READY = f"{CACHE}/synthstrip.ready"
FIRST_ATLAS_MAPS = f"{CACHE}/first-atlas-maps.json"
LAST_FORCED_RUN = f"{CACHE}/last-forced-run.json"
RUN_LOCK = f"{CACHE}/run.lock"
CONTENT_INDEX = f"{CACHE}/{{dataset}}/content-index.json"
SCAN_ALIASES = f"{CACHE}/{{dataset}}/scan-aliases.json"
SELECTION_LEDGER = f"{CACHE}/{{dataset}}/selections.json"
VERDICTS = f"{CACHE}/{{dataset}}/verdicts"
ATLAS_ALIASES = f"{CACHE}/atlas-aliases.json"

DATASET = "datasets/{dataset}"
SCANS = f"{DATASET}/scans.tsv"
FOLDS = f"{DATASET}/folds.tsv"
QC = f"{DATASET}/qc.tsv"
QC_ACCEPTED = f"{DATASET}/.qc-accepted"
VOLUMES = f"{DATASET}/volumes.tsv"
TRUTH = f"{DATASET}/truth.tsv"
RAW = f"{DATASET}/raw"
DERIVATIVES = f"{DATASET}/derivatives"
DESCRIPTION = f"{DERIVATIVES}/dataset_description.json"

_SCAN = ScanFiles(Path(DERIVATIVES), "{subject}", "{session}")
MASK_RECORD = str(_SCAN.mask_record)
SCAN_RECORD = str(_SCAN.record)

PARCELLATION = "atlases/{atlas}/parcellation.npz"
MEASURES = {
    name: f"atlases/{{atlas}}/{{dataset}}/{name}.tsv"
    for name in ("volumes", "intensities", "coverage")
}

ENCODER_FOLDER = "encoders/{encoder}/fold-{fold}"
ENCODER = f"{ENCODER_FOLDER}/model.safetensors"
EMBEDDINGS = f"{ENCODER_FOLDER}/embeddings/{{dataset}}.safetensors"

EXPERIMENT = "experiments/{experiment}"
LABELS = f"{EXPERIMENT}/labels.tsv"
MODEL_FOLDER = f"{EXPERIMENT}/models/{{model}}/fold-{{fold}}"
STAGE_B = f"{MODEL_FOLDER}/model.safetensors"
ARCHIVED_MODEL = "archive/{job}-{encoder}/model.safetensors"
BASELINE = f"{MODEL_FOLDER}/model.json"
BASELINES_FITTED = f"{EXPERIMENT}/models/.baselines-fitted"
DATASET_PREDICTIONS = f"{EXPERIMENT}/predictions/{{dataset}}.tsv"
PREDICTIONS = f"{EXPERIMENT}/predictions.tsv"
METRICS = f"{EXPERIMENT}/metrics.tsv"
FIRST_VISIT_METRICS = f"{EXPERIMENT}/metrics_first_visits.tsv"


def product(name: str) -> str:
    """The folder of an analysis, or of the bundle."""
    return f"{EXPERIMENT}/{name}"


def log(rule: str, *wildcards: str) -> str:
    return "/".join(["logs", rule, *(f"{{{name}}}" for name in wildcards)]) + ".log"
