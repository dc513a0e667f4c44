"""Stage A: training a backbone, which is any network that reads images."""

from pathlib import Path

import pandas as pd
import torch

from p2p_models.config.models import Backbone, StageA
from p2p_models.errors import StudyError
from p2p_models.files import digest
from p2p_models.nn.end_to_end import EndToEnd
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.training.building import build_backbone
from p2p_models.training.examples import Examples
from p2p_models.training.layout import Layout, group_patches
from p2p_models.training.loop import fit
from p2p_models.training.networks import inherit, save_network, stored_groups
from p2p_models.training.scan_histories import ScanHistories
from p2p_models.training.scans import Scans
from p2p_models.training.selection import split_roles
from p2p_models.training.standardisation import standardise
from p2p_models.training.store import WEIGHTS, read_record, stored_fingerprint


def train_stage_a(
    rows: pd.DataFrame,
    derivatives: Path,
    parcellation: Path | None,
    settings: Backbone,
    seed: int,
    out: Path,
    parent: Path | None,
    same_task: bool,
    key: str = "",
    model: str = "sa",
    resolution: int = 1,
    jacobian_available: bool = True,
) -> None:
    """Train on one fold's `rows`, afresh or from the fold folder `parent`, into `out`.

    Without a `parcellation`, the model sees the whole grid of this `resolution`. Unless
    `jacobian_available` is false, `settings.jacobian` requires a transform for every scan.
    """
    training_rows, validation_rows = split_roles(rows, out)
    if parcellation and isinstance(settings, StageA):
        layout, membership = group_patches(Parcellation.load(parcellation), settings)
    else:
        layout = Layout.whole_scan(resolution)
        membership = layout.one_group()
    jacobian = settings.jacobian and jacobian_available
    if parent is not None:
        _check_parent(parent, layout, membership, jacobian)

    torch.manual_seed(seed)
    network = build_backbone(model, settings, layout, membership, jacobian)
    if parent is not None:
        inherit(network, settings, parent, same_task)
    training = Scans(training_rows, derivatives, layout, network.encoder)
    validation = Scans(validation_rows, derivatives, layout, network.encoder)
    training.hold()
    validation.hold()

    def prepare() -> None:
        if parent is None and settings.standardise:
            standardise(network.encoder.tokenizer, training)

    def examples(scans: Scans) -> Examples:
        return ScanHistories(scans, network.max_visits) if isinstance(network, EndToEnd) else scans

    key = digest(key, parent and stored_fingerprint(parent))
    data = examples(training), examples(validation)
    record = fit(network, *data, settings, seed, out, key, prepare)
    save_network(network, {"model": model, "jacobian": jacobian, **record}, out, layout)


def _check_parent(parent: Path, layout: Layout, membership: torch.Tensor, jacobian: bool) -> None:
    their_layout, their_membership = stored_groups(parent)
    if their_layout != layout or not torch.equal(their_membership, membership):
        raise StudyError(
            f"Cannot start from {parent}: it has another atlas or resolution. "
            "With init_from, the two must agree."
        )
    if (parent_jacobian := read_record(parent / WEIGHTS)["jacobian"]) != jacobian:
        raise StudyError(
            f"Cannot start from {parent}: it was trained with jacobian = {parent_jacobian}, and "
            f"this model has {jacobian}. With init_from, the two must agree."
        )
