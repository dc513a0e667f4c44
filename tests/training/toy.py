"""A cohort of noise on the 2 mm grid, with a planted signal in the first of three small parcels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from p2p_models.config.models import stage_a, stage_b
from p2p_models.derivatives import ScanFiles
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.space import mni_grid
from p2p_models.training.stage_a import train_stage_a
from p2p_models.training.stage_b import train_stage_b
from p2p_models.training.store import save_arrays

GRID = mni_grid(2)
BOX = np.s_[32:64, 40:56, 40:48]  # 4 × 2 × 1 patches.
PARCELS = {"a": np.s_[32:40], "b": np.s_[44:60], "c": np.s_[56:64]}


def draw_rows(train=24, validation=4, test=16, visits=1):
    roles = ["train"] * train + ["validation"] * validation + ["test"] * test
    rows = [
        (
            f"{person:03}",
            f"v{visit}",
            person % 2,
            65.0 + person // 2 % 20 + visit,
            12.0 * visit,
            role,
        )
        for person, role in enumerate(roles)
        for visit in range(visits)
    ]
    return pd.DataFrame(rows, columns=["subject", "session", "label", "age", "months", "role"])


def with_role(rows, role):
    return rows[rows["role"] == role]


def write_atlas(path, parcels=PARCELS):
    maps = np.zeros((len(parcels), *GRID.shape), np.float32)
    for probability, span in zip(maps, parcels.values(), strict=True):
        probability[span, BOX[1], BOX[2]] = 1
    Parcellation.from_maps(list(parcels), 2, maps).save(path)
    return path


def write_scans(rows, root, darkening=0, shrinking=0.0, transforms=True, head_size=0.0, noise=10):
    """Label 1 has parcel a darker by `darkening` spreads, and smaller by `shrinking` in log."""
    for row in rows.itertuples():
        random = np.random.default_rng([int(row.subject), int(row.months)])
        files = ScanFiles(root, row.subject, row.session)
        image = np.zeros(GRID.shape, np.int8)
        image[BOX] = random.normal(20, noise, image[BOX].shape)
        image[PARCELS["a"], BOX[1], BOX[2]] -= noise * darkening * row.label
        save_image(new_image(image, GRID.affine, "mni"), files.preprocessed)
        if transforms:
            log_jacobian = random.normal(head_size, 0.03, GRID.patch_shape).astype(np.float32)
            log_jacobian[PARCELS["a"].start // 8] -= shrinking * row.label
            save_image(new_image(log_jacobian, np.eye(4)), files.log_jacobian)
    return root


@dataclass
class Cohort:
    rows: pd.DataFrame
    derivatives: Path
    atlas: Path
    jacobian_available: bool = True

    def train(self, out, recipe="fast", seed=0, parent=None, same_task=True, **overrides):
        small = {"width": 16, "mlp_width": 16, "epochs": 1, "lr": 3e-3, "token_cap": 4}
        settings = stage_a(recipe, "tiny", 2, small | overrides)
        data = (self.rows, self.derivatives, self.atlas)
        options = {"jacobian_available": self.jacobian_available}
        train_stage_a(*data, settings, seed, out, parent, same_task, **options)
        return out


def write_cache(rows, path, drift=0.0, encoder="toy"):
    """People differ widely in one feature. With label 1 it also drifts each year."""
    random = np.random.default_rng(0)
    z = random.normal(0, 0.1, (len(rows), 3, 16)).astype(np.float32)
    person = rows["subject"].astype(int).to_numpy()
    level = random.normal(0, 1, person.max() + 1)[person]
    change = drift * rows["label"] * (rows["months"] / 12 - 0.5)
    z[:, :, 0] += (level + change).to_numpy()[:, None]
    scans = rows[["subject", "session"]].to_numpy().tolist()
    save_arrays({"embeddings": z}, {"encoder": encoder, "width": 16, "scans": scans}, path)
    return path


def train_b(model, rows, cache, out, seed=0, parent=None, same_task=True, key="", **overrides):
    settings = stage_b("fast", "tiny", {"epochs": 1} | overrides)
    train_stage_b(model, rows, cache, settings, seed, out, parent, same_task, key)
    return out


def stored(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
