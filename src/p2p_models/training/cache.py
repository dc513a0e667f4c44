"""The embedding cache: what one fold's frozen encoder makes of each scan."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file

from p2p_models.derivatives import SCAN
from p2p_models.files import digest
from p2p_models.hardware import best_device
from p2p_models.jobs import progress
from p2p_models.nn.single_scan import SingleScan
from p2p_models.training.inference import inferring, to_probabilities
from p2p_models.training.networks import load_backbone
from p2p_models.training.scans import Scans
from p2p_models.training.store import read_record, save_arrays, stored_fingerprint

CHECKPOINT_INTERVAL_SECONDS = 10


def embed(rows: pd.DataFrame, derivatives: Path, encoder: Path, cache: Path, key: str = "") -> None:
    """Write `embeddings` (scans, parcels, width) and a single-scan model's `probabilities`.

    `encoder` is a backbone's fold folder. The cache's record lists the scans and names the encoder.
    An interrupted call resumes if the encoder, the scans and `key`, which represents the images
    and the code, are the same.
    """
    network, layout = load_backbone(encoder)
    scans = Scans(rows.drop_duplicates(SCAN), derivatives, layout, network.encoder)
    n_scans, width = len(scans.rows), network.encoder.width
    single_scan, logits = isinstance(network, SingleScan), torch.empty(n_scans, 2)
    record = {
        "encoder": stored_fingerprint(encoder),
        "width": width,
        "parcels": layout.parcels,
        "scans": scans.rows[SCAN].to_numpy().tolist(),
    }
    shape = (n_scans, len(layout.parcels), width)
    bytes_per_scan = 4 * shape[1] * width
    scratch_file = cache.with_name(f".{cache.name}.scratch")
    checkpoint = cache.with_name(f".{cache.name}.checkpoint")
    key = digest(key, record)
    done_count = 0
    if checkpoint.exists() and scratch_file.exists() and read_record(checkpoint)["key"] == key:
        done_logits = torch.from_numpy(load_file(checkpoint)["logits"])
        if scratch_file.stat().st_size >= len(done_logits) * bytes_per_scan:
            done_count = len(done_logits)
            logits[:done_count] = done_logits
            progress.info("%s: resuming after %d of %d scans", cache, done_count, n_scans)
    if not done_count:
        checkpoint.unlink(missing_ok=True)
    # A checkpoint is between two batches, so the remaining batches are those of a whole run.
    remaining = Scans(scans.rows[done_count:], derivatives, layout, network.encoder)

    cache.parent.mkdir(parents=True, exist_ok=True)
    # Gathered on disk, since a large cohort's embeddings run to gigabytes. Written and
    # only then mapped: on a full disk, writing to a map kills the process with no message.
    with (
        scratch_file.open("ab") as scratch,
        inferring(network, remaining, best_device()) as batches,
    ):
        scratch.truncate(done_count * bytes_per_scan)
        saved_at = time.monotonic()
        for indices, inputs in batches:
            z = network.encoder(*inputs)
            scratch.write(z.float().cpu().numpy().tobytes())
            start, done_count = done_count, done_count + len(indices)
            if single_scan:
                logits[start:done_count] = network.classify(network.scorer(z)).cpu()
            if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_SECONDS:
                scratch.flush()
                os.fsync(scratch.fileno())
                save_arrays({"logits": logits[:done_count].numpy()}, {"key": key}, checkpoint)
                saved_at = time.monotonic()
    embeddings: np.ndarray = np.empty((0, *shape[1:]), np.float32)
    if n_scans:  # An empty file cannot be mapped.
        embeddings = np.memmap(scratch_file, np.float32, "r", shape=shape)
    scores = {"probabilities": to_probabilities(logits, scans)} if single_scan else {}
    save_arrays({"embeddings": embeddings, **scores}, record, cache)
    checkpoint.unlink(missing_ok=True)
    scratch_file.unlink()
