# The demo: simulated people, so its results tell nothing about accuracy on patients.
# For your own data, write a study file of your own (docs/settings.md). It replaces this one.
output: results

datasets:
  # Generated straight in MNI space, to save time.
  simulated: {format: simulated, people: 120, folds: 3}
  # Raw heads, one of them DICOM, that go through every preprocessing step.
  heads:
    {format: simulated, input: raw, people: 4, groups: {CN: 1, AD: 1}, max_visits: 1, dicom: 1}

# These two need no download.
preprocessing: {brain_extraction: deepbet, resolution: 2}
atlas: harvard-oxford-65

experiments:
  diagnosis:
    dataset: simulated
    task: ad_vs_cn
    models: [sa, sl, pl]
    size: tiny
    test_on: [heads]
    analyses: [explain, confounds]
  conversion:
    dataset: simulated
    task: smci_vs_pmci
    size: tiny
    init_from: diagnosis
    analyses: [survival, horizons, explain, confounds]
