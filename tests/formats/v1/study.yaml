datasets:
  cohort: {format: simulated, people: 220, groups: {CN: 1, sMCI: 5, pMCI: 5}, max_visits: 2, folds: 2}
  small: {format: simulated, people: 8, groups: {CN: 1, AD: 1}, max_visits: 3, folds: 2}
  heads: {format: simulated, input: raw, people: 1, groups: {AD: 1}, max_visits: 1, voxel_size: 2.5}
preprocessing: {brain_extraction: deepbet, resolution: 2}
atlas: {image: atlas.nii.gz, names: atlas.csv}
experiments:
  bundle:
    dataset: cohort
    task: smci_vs_pmci
    horizon_months: null
    models: [sa, sl, pl]
    size: tiny
    analyses: [survival]
    stage_a: {width: 8, mlp_width: 16, lr: 0.005}
    stage_b: {lr: 0.005}
  families:
    dataset: small
    models: [sa, sl, pl, pl_b, sl_e2e, vit, vit_lt, densenet121, densenet_gru, resnet152, age, metadata]
    size: tiny
    stage_a: {width: 8, mlp_width: 16, epochs: 1, standardise: false}
    stage_b: {epochs: 1}
  variants:
    dataset: small
    models: [sa, sl]
    size: tiny
    stage_a: {width: 8, mlp_width: 16, epochs: 1, grouping: late, tokenizer: densenet}
    stage_b: {epochs: 1, pooling: cls, age: relative}
