# Snakemake applies this profile to every run of the Snakefile beside it.

# Not `code` or `software-env`: a reinstall gives every script a new date, and would redo every
# scan. Each stage has a version among its params instead. Not `input`: a job's digest covers its
# inputs, and workflow/rules/reuse.smk removes those of a finished job.
rerun-triggers: [mtime, params]
rerun-incomplete: true
# The default scheduler solves an integer program at each step, which is slow with many scans.
scheduler: greedy
scheduler-subsample: 1000
