# A Parcel2Progression study. Only `datasets` is required; the other values here are the defaults.
# Relative paths start at the folder where you run:
#
#   p2p run config.yaml cohort    # read the tables, and print what was found
#   p2p run config.yaml           # everything, up to results/report.html
output: results
resources: resources  # where atlases and weights are looked for, and downloaded to
seed: 0

datasets:
  clinic:
    # A row per scan, with the columns subject, path, age and diagnosis. If you know them, add
    # session, date, sex, site, manufacturer and field_strength. A path is an image file or a DICOM
    # folder, and starts at the table. A row without one is a clinical visit without a scan.
    format: table
    table: scans.csv
    input: raw  # stripped: the skull is already removed; mni: also registered to MNI152
    folds: 5
  # A download as it comes. The formats are bids, adni, aibl, miriad, nifd, oasis2 and oasis3.
  # aibl: {format: aibl, root: /data/AIBL, tables: /data/AIBL/clinical}

preprocessing:
  brain_extraction: synthstrip  # or deepbet, which needs no download
  registration: bspline  # or affine, ants, fsl
  resolution: 1  # mm; 2 is for quick runs

# Or harvard-oxford-65 or neuromorphometrics, which need no download,
# or your own: {image: atlas.nii.gz, names: names.tsv}
atlas: harvard-oxford

# Without experiments, the report has the cohort and its quality control.
experiments:
  diagnosis:
    dataset: clinic
    task: ad_vs_cn  # or smci_vs_pmci, ftd_vs_cn, or {negative: [CN], positive: [PD]}
    models: [sa, sl]  # sa: single scan; sl, pl: a person's history, by scan or by parcel
    recipe: fast  # or paper, with `knot_spacing: 10` or `registration: fsl` under preprocessing
    size: base  # the paper's, which needs a GPU; or small, tiny
    # test_on: [aibl]
    # analyses: [explain, confounds, robustness]
  # conversion:
  #   dataset: clinic
  #   task: smci_vs_pmci
  #   init_from: diagnosis
  #   analyses: [survival, horizons]
