# Fill in the account and the two partitions. docs/cluster.md explains the rest.
default-resources:
  slurm_account: ACCOUNT
  slurm_partition: CPU_PARTITION
  mem_mb: 2000
  runtime: 30
  disk_mb: 1000  # Unused. Snakemake would otherwise add up every job's input sizes for it.
set-resources:
  embed: &gpu
    slurm_partition: GPU_PARTITION
    gpu: 1
  stage_a:
    <<: *gpu
    gpu: 1  # Training can use more.
  stage_b: *gpu
  predict: *gpu
  calibration: *gpu
  survival: *gpu
  horizons: *gpu
  explain: *gpu
  robustness: *gpu

executor: slurm
jobs: 100
# The most that one submission asks for. A group's jobs take turns within these.
cores: 8
resources:
  mem_mb: 32000
local-cores: 2
groups:
  mask: scans
  register: scans
  metrics: summaries
  comparisons: summaries
  costs: summaries
  bundle: bundles
group-components:
  scans: 80  # Snakemake's planning time grows with this, and the submissions shrink.
  summaries: 8
  bundles: 8

# Here and not on the rules, so that a retry is a new submission with more memory and time.
retries: 2
keep-going: true
latency-wait: 60
# sacct needs an accounting database, and the run hangs without one.
slurm-status-command: squeue
