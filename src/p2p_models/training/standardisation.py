"""The `fast` recipe's statistics: each input's mean and spread over the training scans."""

import numpy as np
import torch

from p2p_models.nn.tokenizer import Inputs
from p2p_models.training.scans import Scans

# Added to the spread, so that what hardly varies is not blown up into noise.
INTENSITY_FLOOR = 0.5  # In a scan's z-scores.
JACOBIAN_FLOOR = 0.01  # A volume change of 1%.


def standardise(tokenizer: Inputs, scans: Scans) -> None:
    """Give the tokenizer each input's mean and spread over `scans`, read one at a time."""
    each = np.arange(len(scans.rows))[:, None]
    sums = [torch.zeros(2, *x.shape[1:], dtype=torch.float64) for x in scans[each[0]]]
    for index in each:
        for (total, squares), x in zip(sums, scans[index], strict=True):
            values = x[0].double()
            total += values
            squares.addcmul_(values, values)
    scalers = (tokenizer.patch_scaler, tokenizer.jacobian_scaler)
    floors = (INTENSITY_FLOOR, JACOBIAN_FLOOR)
    for both, scaler, floor in zip(sums, scalers, floors, strict=False):
        mean, mean_square = both / len(each)
        scale = (mean_square - mean**2).clamp(min=0).sqrt() + floor
        scaler.load_state_dict({"mean": mean, "scale": scale})
