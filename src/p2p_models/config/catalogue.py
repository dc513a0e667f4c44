"""The names under `models:`, and what each is made of."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import iter_modules
from typing import Literal, NamedTuple

Level = Literal["scan", "parcel", "joint"]


class Network(NamedTuple):
    backbone: str  # The model that is trained on images, and whose embeddings this one reads.
    level: Level | None = None  # How it joins a history's embeddings. None for a single scan.
    temporal: Literal["transformer", "gru"] | None = None  # None leaves it to `stage_b`.


# Listed, not imported: planning loads no torch.
CNNS = tuple(file.name for file in iter_modules([str(Path(__file__).parents[1] / "nn" / "cnns")]))
WHOLE_SCAN = (*CNNS, "vit")  # The backbones that know no atlas.
_STEMS = {"densenet121": "densenet", "resnet152": "resnet"}

NETWORKS = {
    "sa": Network("sa"),
    "sl": Network("sa", "scan"),
    "pl": Network("sa", "parcel"),
    "pl_b": Network("sa", "joint", "transformer"),
    "sl_e2e": Network("sl_e2e", "scan"),
} | {
    name: network
    for backbone in WHOLE_SCAN
    for name, network in [
        (backbone, Network(backbone)),
        (f"{_STEMS.get(backbone, backbone)}_gru", Network(backbone, "scan", "gru")),
        (f"{_STEMS.get(backbone, backbone)}_lt", Network(backbone, "scan", "transformer")),
    ]
}
LONGITUDINAL = tuple(name for name, network in NETWORKS.items() if network.level)
# Those that are trained on a frozen backbone's cache.
STAGE_B_MODELS = tuple(name for name, network in NETWORKS.items() if network.backbone != name)
PARCEL_MODELS = ("sa", "sl", "pl")  # These share one encoder, and give each parcel a gate.

BASELINES = ("schedule", "regional")  # Those that read a history, as the networks do.
ALWAYS_SCORED = (*BASELINES, "metadata")
LINEAR = (*ALWAYS_SCORED, "age")  # The logistic regressions.
MODELS = (*NETWORKS, "age", "metadata")  # What `models:` may list.


def main_model(models: Iterable[str]) -> str:
    """The parcel model that stands for all of `models`: the paper's `sl`, if it is there."""
    return min({*models} & {*PARCEL_MODELS}, key=("sl", "pl", "sa").index)
