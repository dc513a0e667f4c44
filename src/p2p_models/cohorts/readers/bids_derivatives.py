"""The native-space images and brain masks of a BIDS derivatives tree."""

from collections import defaultdict

import pandas as pd

from p2p_models.cohorts.candidates import describe_wrong_space
from p2p_models.cohorts.scanners import read_metadata
from p2p_models.config.formats import BidsDataset
from p2p_models.t1.traits import parse_entities

MASK_ENTITIES = ("desc", "label", "suffix")


def add_derivative_columns(images: pd.DataFrame, settings: BidsDataset) -> pd.DataFrame:
    """Add each T1's `brain_mask` and, with `input: mni`, exclude those in native space."""
    if settings.input == "raw":
        return images
    entities = images.source.map(parse_entities)
    masks = defaultdict(list)
    for path, labels in zip(images.source, entities, strict=True):
        if labels.get("suffix") == "mask" and "brain" in (labels.get("desc"), labels.get("label")):
            masks[path.rpartition("/")[0]].append(path.rpartition("/")[2])
    brain_masks = [
        _find_brain_mask(labels, masks[path.rpartition("/")[0]])
        for path, labels in zip(images.source, entities, strict=True)
    ]
    reason = images.reason
    # Only a derivatives tree must name every standard space; elsewhere `input` is the evidence.
    if settings.input == "mni" and _is_derivative(settings, entities[reason.isna()]):
        is_native = entities.map(lambda labels: "space" not in labels)
        reason = reason.mask(reason.isna() & is_native, describe_wrong_space("native"))
    return images.assign(brain_mask=brain_masks, reason=reason)


def _is_derivative(settings: BidsDataset, entities: pd.Series) -> bool:
    path = settings.root / "dataset_description.json"
    description = read_metadata(str(path)) if path.exists() else {}
    return description.get("DatasetType") == "derivative" or any(
        labels.keys() & {"space", "desc"} for labels in entities
    )


def _find_brain_mask(image_entities: dict[str, str], mask_names: list[str]) -> str | None:
    """The most specific mask in the image's space that has no other label than the image."""
    matches = []
    for name in mask_names:
        labels = {k: v for k, v in parse_entities(name).items() if k not in MASK_ENTITIES}
        has_same_space = labels.get("space") == image_entities.get("space")
        if has_same_space and labels.items() <= image_entities.items():
            matches.append((len(labels), name))
    return max(matches)[1] if matches else None
