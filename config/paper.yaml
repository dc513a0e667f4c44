# The paper's main study (its Table 1). Edit the paths under `datasets`, and nothing else;
# docs/cohorts.md says what to download. Training at this size needs a GPU.
#
#   snakemake --cores 1 --configfile config/paper.yaml -- cohort    # check against Table A1 first
#   snakemake --profile workflow/profiles/slurm --configfile config/paper.yaml
output: results

datasets:
  adni: {format: adni, root: /data/ADNI, tables: /data/ADNI/clinical}
  aibl: {format: aibl, root: /data/AIBL, tables: /data/AIBL/clinical}
  miriad: {format: miriad, root: /data/MIRIAD, tables: /data/MIRIAD/clinical}
  nifd: {format: nifd, root: /data/NIFD, tables: /data/NIFD/clinical}

preprocessing:
  brain_extraction: synthstrip
  # FLIRT, then FNIRT. Without FSL, the nearest is `registration: bspline`.
  registration: fsl
  knot_spacing: 10  # mm, FNIRT's warp resolution; only `bspline` reads it
  resolution: 1

atlas: harvard-oxford

experiments:
  # Scoring this one on AIBL and MIRIAD gives the rows "Inf.".
  adni_diagnosis:
    dataset: adni
    task: ad_vs_cn
    changed_diagnosis: keep  # the paper's labels: the baseline diagnosis, whatever follows
    models: [sa, sl, pl]
    recipe: paper
    test_on: [aibl, miriad]
    analyses: [explain, confounds, robustness]

  # Fine-tuned from it: the row "P2P-SA (FT)", and the longitudinal models on those encoders.
  adni_conversion:
    dataset: adni
    task: smci_vs_pmci
    horizon_months: null  # the paper's labels: pMCI if dementia follows at any time
    models: [sa, sl, pl]
    recipe: paper
    init_from: adni_diagnosis
    analyses: [survival, horizons, explain]
  aibl_diagnosis:
    dataset: aibl
    task: ad_vs_cn
    changed_diagnosis: keep
    models: [sa, sl, pl]
    recipe: paper
    init_from: adni_diagnosis
  miriad_diagnosis:
    dataset: miriad
    task: ad_vs_cn
    changed_diagnosis: keep
    models: [sa, sl, pl]
    recipe: paper
    init_from: adni_diagnosis
  nifd_diagnosis:
    dataset: nifd
    task: ftd_vs_cn
    changed_diagnosis: keep
    models: [sa, sl, pl]
    recipe: paper
    init_from: adni_diagnosis

  # From random weights: the row "P2P-SA".
  adni_conversion_scratch:
    {dataset: adni, task: smci_vs_pmci, horizon_months: null, models: [sa], recipe: paper}
  aibl_scratch:
    {dataset: aibl, task: ad_vs_cn, changed_diagnosis: keep, models: [sa], recipe: paper}
  miriad_scratch:
    {dataset: miriad, task: ad_vs_cn, changed_diagnosis: keep, models: [sa], recipe: paper}
  nifd_scratch:
    {dataset: nifd, task: ftd_vs_cn, changed_diagnosis: keep, models: [sa], recipe: paper}
