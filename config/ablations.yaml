# The paper's ablations (its Tables 3, A6, A7 and A9), for AD against CN. Edit the dataset, and
# nothing else. The report's section "Experiments side by side" then has every row.
#
#   snakemake --profile workflow/profiles/slurm --configfile config/ablations.yaml
#
# This trains 17 backbones in every fold, and needs GPUs. For a trial, write `size: tiny` below.
output: results

datasets:
  cohort: {format: adni, root: /data/ADNI, tables: /data/ADNI/clinical}

# The paper's recipe sees atrophy only in the image, so the warp must be as coarse as FNIRT's.
# With FSL installed, `registration: fsl` is the paper's own.
preprocessing: {registration: bspline, knot_spacing: 10}

experiments:
  # The last row of each part of Table 3, and the full model of the other tables.
  p2p: &paper
    task: ad_vs_cn
    changed_diagnosis: keep  # the paper's labels
    recipe: paper
    size: base
    models: [sa, sl, pl]

  # Table 3, Stage A.
  vit_cls: {<<: *paper, models: [vit], stage_a: {pooling: cls}}
  vit_mean: {<<: *paper, models: [vit, vit_lt]}
  late_grouping: {<<: *paper, models: [sa], stage_a: {grouping: late}}
  cls_mean_parcel:
    {<<: *paper, models: [sa], stage_a: {pooling: cls, parcel_pooling: mean, parcel_dropout: 0}}
  gem1_mean_parcel:
    {<<: *paper, models: [sa], stage_a: {gem_exponent: 1, parcel_pooling: mean, parcel_dropout: 0}}
  gem2_mean_parcel: {<<: *paper, models: [sa], stage_a: {parcel_pooling: mean, parcel_dropout: 0}}
  gem1_scorer: {<<: *paper, models: [sa], stage_a: {gem_exponent: 1, parcel_dropout: 0}}
  no_parcel_dropout: {<<: *paper, models: [sa], stage_a: {parcel_dropout: 0}}

  # Table 3, Stage B, and Table A7. These all use the encoders of `p2p`.
  gru: {<<: *paper, models: [sl, pl], stage_b: {temporal: gru}}
  no_age: {<<: *paper, models: [sl, pl], stage_b: {age: none}}
  relative_age: {<<: *paper, models: [sl, pl], stage_b: {age: relative}}
  cls_token: {<<: *paper, models: [sl], stage_b: {pooling: cls}}
  one_layer: {<<: *paper, models: [sl], stage_b: {layers: 1}}
  three_layers: {<<: *paper, models: [sl], stage_b: {layers: 3}}
  age_alone: {<<: *paper, models: [age]}

  # Table A6.
  random_groups: {<<: *paper, models: [sa], stage_a: {grouping: random}}
  block_groups: {<<: *paper, models: [sa], stage_a: {grouping: block}}

  # Table A9.
  pruned_10: {<<: *paper, models: [sa], stage_a: {pruned: 0.1}}
  pruned_20: {<<: *paper, models: [sa], stage_a: {pruned: 0.2}}
  pruned_30: {<<: *paper, models: [sa], stage_a: {pruned: 0.3}}
  pruned_50: {<<: *paper, models: [sa], stage_a: {pruned: 0.5}}
  pruned_90: {<<: *paper, models: [sa], stage_a: {pruned: 0.9}}
  hard_membership: {<<: *paper, models: [sa], stage_a: {membership: hard}}
