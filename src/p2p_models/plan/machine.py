"""What the jobs on one machine have to share."""

import os
import shutil
import subprocess

import psutil


def memory_mb() -> int:
    """The memory that jobs may take, with a tenth left for the system."""
    return int(0.9 * psutil.virtual_memory().total / 1e6)


def gpu_memories_mb() -> list[int]:
    """The memory of each GPU that CUDA_VISIBLE_DEVICES shows. Asked of the driver, not of torch."""
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid,memory.total", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    gpus = [line.rpartition(", ")[::2] for line in answer.splitlines()]
    indices = _find_visible_indices([uuid for uuid, _ in gpus])
    return [int(gpus[index][1]) for index in indices if gpus[index][1].isdigit()]


def _find_visible_indices(uuids: list[str]) -> list[int]:
    """Parse CUDA_VISIBLE_DEVICES as CUDA does: indices or UUID prefixes, up to an invalid entry."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return list(range(len(uuids)))
    if setting.startswith("MIG-"):  # A process sees one instance, which the query does not list.
        return [0] if uuids else []
    indices = []
    for entry in map(str.strip, setting.split(",")):
        matches = [
            index
            for index, uuid in enumerate(uuids)
            if entry == str(index) or (entry.startswith("GPU-") and uuid.startswith(entry))
        ]
        if len(matches) != 1:
            break
        indices += matches
    return list(dict.fromkeys(indices))
