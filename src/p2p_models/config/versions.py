"""The version of each stage's algorithm.

Snakemake does not notice an edit to the package. Raise a stage's number when its results change,
and users' studies redo that stage and everything after it. A stage that bundles record also needs
an entry in `prediction.migrations`.
"""

VERSIONS = {
    "simulate": 1,
    "phantom": 1,
    "convert": 1,
    "mask": 1,
    "register": 1,
    "qc": 1,
    "parcellation": 1,
    "measures": 1,
    "stage_a": 1,
    "convolutions": 2,  # CNNs and the DenseNet tokenizer, apart so that no other is trained again.
    "embed": 1,
    "stage_b": 1,
    "baseline": 2,
    "predict": 2,
    "metrics": 1,
    "calibration": 2,
    "comparisons": 1,
    "costs": 1,
    "survival": 2,
    "horizons": 1,
    "explain": 2,
    "confounds": 1,
    "robustness": 2,
    "bundle": 3,
    "report": 3,
}
