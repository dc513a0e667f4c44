"""What a network is fed, and how a batch is cut to fit in memory."""

import logging
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from p2p_models.cohorts.censoring import get_weights
from p2p_models.nn.precision import compute_dtype
from p2p_models.nn.transformer import SetTransformer

if TYPE_CHECKING:
    import pandas as pd

# What activations may take. The rest is for the weights, the optimiser and the inputs.
CPU_BYTES = 8 * 2**30
GPU_SHARE = 0.6
# A larger micro-batch would only cost memory.
CPU_TOKENS = 2**14
GPU_TOKENS = 2**17
MAX_LOADERS = 8
LOADERS_VARIABLE = "P2P_LOADER_WORKERS"  # Overrides the number of worker processes.

log = logging.getLogger(__name__)


class Examples(Protocol):
    """One example for each of `rows`: a scan, or a history."""

    rows: "pd.DataFrame"
    tokens: np.ndarray  # What each costs in a training step, in tokens at most.

    def __getitem__(self, indices: np.ndarray) -> tuple[Tensor, ...]:
        """The network's arguments for these examples."""


class ExampleSubset:
    """Some of the examples. Their histories still include the other rows."""

    def __init__(self, examples: Examples, indices: np.ndarray) -> None:
        self.rows, self.tokens = examples.rows.iloc[indices], examples.tokens[indices]
        self._examples, self._indices = examples, indices

    def __getitem__(self, indices: np.ndarray) -> tuple[Tensor, ...]:
        return self._examples[self._indices[indices]]


def select_scored_examples(examples: Examples) -> Examples:
    """Drop the examples of weight 0, which have no label."""
    subset = ExampleSubset(examples, np.flatnonzero(get_weights(examples.rows)))
    subset.rows = subset.rows.astype({"label": int})
    return subset


def fit_in_memory(network: nn.Module, device: torch.device) -> int:
    """Bound the activations that `network` keeps, and return the tokens a micro-batch may have."""
    if device.type == "cpu":
        room, limit = CPU_BYTES, CPU_TOKENS
    else:
        room = int(GPU_SHARE * torch.cuda.get_device_properties(device).total_memory)
        limit = GPU_TOKENS
    for module in network.modules():
        if isinstance(module, SetTransformer):
            module.kept_tokens = room // module.bytes_per_token(compute_dtype(device))
            limit = min(limit, module.kept_tokens)
    return limit


def micro_batches(examples: Examples, indices: np.ndarray, limit: int) -> list[np.ndarray]:
    """Cut `indices` into pieces of at most `limit` tokens. A larger example is a piece alone."""
    starts, room = [], -1
    for place, tokens in enumerate(examples.tokens[indices]):
        if tokens > room:
            starts.append(place)
            room = limit
        room -= tokens
    return np.split(indices, starts)[1:]


def load(
    examples: Examples, pieces: list[np.ndarray], device: torch.device
) -> Iterator[list[Tensor]]:
    """Each piece's inputs on `device`. Beside a GPU, the job's other cores read ahead."""
    on_gpu = device.type == "cuda"
    default_count = min(torch.get_num_threads() - 1, MAX_LOADERS) if on_gpu else 0
    loaders = min(int(os.environ.get(LOADERS_VARIABLE, default_count)), len(pieces))
    if loaders:
        log.info("Loading %d micro-batches in %d worker processes", len(pieces), loaders)
    loader: DataLoader = DataLoader(
        examples,  # type: ignore[arg-type]
        batch_size=None,
        sampler=pieces,
        num_workers=loaders,
        # Any other start method imports the job's script again, without its `snakemake` object,
        # and copies the scans that are cached in memory to each worker.
        multiprocessing_context="fork" if loaders else None,
        prefetch_factor=1 if loaders else None,  # A piece can pin half a gigabyte.
        pin_memory=on_gpu,
        generator=torch.Generator(),  # Or it would draw from the stream that dropout uses.
    )
    for inputs in loader:
        yield [tensor.to(device, non_blocking=True) for tensor in inputs]
