# Threads, memory and time. docs/cluster.md has the measurements behind the rules' figures.
from p2p_models.plan import machine

# Snakemake does not yet know its executor, but only a cluster needs --jobs beside --cores.
LOCAL = workflow.is_main_process and workflow.resource_settings.nodes is None
LOCAL_GPUS = machine.gpu_memories_mb() if LOCAL else []
GPU_MB = min(LOCAL_GPUS, default=None)
# For the rules that run a network, at each size. Training resumes after a time-out.
NETWORK_MB = {
    ("stage_a", "explain", "robustness"): {"tiny": 4000, "small": 6000, "base": 16000},
    ("stage_b", "survival"): {"tiny": 3000, "small": 4000, "base": 9000},
    ("embed", "predict", "calibration", "horizons"): {"tiny": 2000, "small": 3000, "base": 5000},
}
NETWORK_MINUTES = {"tiny": 60, "small": 240, "base": 720}
# Each GPU brings CUDA's own memory, and loader processes with their batches.
MB_BESIDE_GPU = 12000
# One each keeps the most cores busy, and a scan's rounding the same as its cohort grows.
SCAN_THREADS = 8 if plan.n_scans_to_preprocess == 1 else 1

# Snakemake shares out cores by itself, but other resources only once it knows their size.
if LOCAL:
    for name, size in (("mem_mb", machine.memory_mb()), ("gpu_mb", GPU_MB)):
        if size and workflow.global_resources.get(name).value is None:
            workflow.register_resource(name, size)

# Page faults take a large share of torch's time on a CPU, and huge pages avoid most of them.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def needs(mem_mb, minutes, gpu_mb=0):
    """A rule's resources, each a number or a function of the wildcards. A resubmission asks for more."""

    def growing(need):
        if LOCAL and not callable(need):
            return need  # Snakemake takes a while over each function, for each of many scans.
        return lambda wildcards, attempt: attempt * int(need(wildcards) if callable(need) else need)

    on_gpu = {"gpu_mb": gpu_mb} if GPU_MB and gpu_mb else {}
    return {"mem_mb": growing(mem_mb), "runtime": growing(minutes), **on_gpu}


def minutes_for_scans(seconds_each):
    return lambda wildcards: 10 + seconds_each * len(dataset(wildcards).scan_ids) / 60


def n_gpus(name):
    """How many GPUs a job of this rule has. One that is asked for by a formula counts as one."""
    asked = workflow.resource_settings.overwrite_resources.get(name, {})
    if "gpu" in asked or "gres" in asked:
        gpu = asked.get("gpu")
        return 1 if gpu.is_evaluable() or gpu.value is None else gpu.value
    return len(LOCAL_GPUS if name in ("stage_a", "stage_b") else LOCAL_GPUS[:1])


def estimate_robustness_minutes(experiment):
    """The time to preprocess each sampled scan and its 13 perturbed copies."""
    if experiment.home.settings.input == "mni":
        return 2 * experiment.settings.robustness.scans
    return 14 * experiment.settings.robustness.scans * (5 if SLOW_ENGINE else 1)


def network_needs(name, experiment_of):
    """Such a job sizes its batches by the whole GPU, so it has the GPU to itself."""
    (on_cpu,) = (sizes for names, sizes in NETWORK_MB.items() if name in names)
    on_gpus = n_gpus(name) * MB_BESIDE_GPU
    # One process starts those of the other GPUs. SLURM would start a task on each, on any nodes.
    placement = {} if LOCAL else {"nodes": 1, "tasks_per_gpu": 0}
    return placement | needs(
        mem_mb=lambda w: max(on_cpu[experiment_of(w).settings.size], on_gpus),
        minutes=lambda w: NETWORK_MINUTES[experiment_of(w).settings.size]
        + (estimate_robustness_minutes(experiment_of(w)) if name == "robustness" else 0),
        gpu_mb=GPU_MB,
    )


def network_threads(experiment_of):
    # Tiny models gain more from running side by side than from threads.
    return lambda w: 1 if experiment_of(w).settings.size == "tiny" and not GPU_MB else 16
