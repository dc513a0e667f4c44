"""The networks' hyperparameters: a size, then a recipe, then the user's overrides."""

# ruff: noqa: C408 - the presets read better as keywords.

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from p2p_models.config.base import Settings
from p2p_models.config.catalogue import CNNS, NETWORKS

Recipe = Literal["fast", "paper"]
Size = Literal["base", "small", "tiny"]
Pooling = Literal["mean", "cls"]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Training(Settings):
    """What the training loop needs to know, in either stage."""

    epochs: PositiveInt
    batch_size: PositiveInt  # Scans or histories in one optimiser step.
    lr: PositiveFloat
    min_lr: NonNegativeFloat = 1e-6
    weight_decay: NonNegativeFloat
    label_smoothing: Rate
    dropout: Rate = 0.1
    weight_classes: bool
    pick_threshold: bool

    @model_validator(mode="after")
    def _rate_falls(self) -> Self:
        if self.min_lr > self.lr:
            raise ValueError(f"min_lr ({self.min_lr}) must not exceed lr ({self.lr})")
        return self


class Backbone(Training):
    """What every network of images has, and all that a CNN has."""

    # What a model must share with the one that it starts from.
    architecture: ClassVar[tuple[str, ...]] = ("width", "standardise", "jacobian", "cnn_size")

    weight_decay: NonNegativeFloat = 1e-4
    label_smoothing: Rate = 0.05
    width: PositiveInt
    standardise: bool
    jacobian: bool  # Scans given as `input: mni` have none: see `plan.jacobian`.
    cnn_size: Size = "base"  # Of a CNN, or of the DenseNet tokenizer.


class StageA(Backbone):
    """The single-scan model (the paper's Table A10), and its ablations (Tables 3, A6 and A9)."""

    architecture: ClassVar = (
        *Backbone.architecture,
        *("layers", "heads", "mlp_width", "tokenizer", "pooling", "parcel_pooling"),
        *("gem_exponent", "grouping", "membership", "pruned"),
    )

    layers: PositiveInt
    heads: PositiveInt
    mlp_width: PositiveInt
    gem_exponent: Annotated[float, Field(ge=1)] = 2.0
    parcel_dropout: Rate = 0.1
    token_cap: PositiveInt | None  # The most tokens of a parcel that a training step sees.
    tokenizer: Literal["mlp", "densenet"] = "mlp"
    pooling: Pooling = "mean"  # Of a parcel's tokens. The mean is the generalised one.
    parcel_pooling: Literal["scorer", "mean"] = "scorer"
    grouping: Literal["atlas", "late", "random", "block"] = "atlas"
    membership: Literal["soft", "hard"] = "soft"
    pruned: Rate = 0.0  # The share of the weakest memberships that is removed.

    @property
    def anatomical(self) -> bool:
        """Whether the groups of patches are the atlas's parcels."""
        return self.grouping in ("atlas", "late")

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        check_heads(self.heads, self.width)
        if self.grouping == "late" and self.pooling == "cls":
            raise ValueError("late grouping has no token for each parcel: leave out `pooling`")
        if self.pruned and self.membership == "hard":
            raise ValueError("a hard membership has no weak part: leave out `pruned`")
        if not self.anatomical and (self.pruned or self.membership == "hard"):
            raise ValueError(f"{self.grouping} groups have no membership to prune or harden")
        return self


class Temporal(Settings):
    """A network of histories, and its ablations (Tables 3 and A7). Its width is Stage A's."""

    layers: PositiveInt
    heads: PositiveInt
    mlp_ratio: PositiveInt
    dropout: Rate = 0.1
    temporal: Literal["transformer", "gru"] = "transformer"
    pooling: Pooling = "mean"  # Of a history's visits.
    age: Literal["absolute", "relative", "none"] = "absolute"
    max_visits: PositiveInt | None = None  # A longer history is cut to its latest visits.

    @model_validator(mode="after")
    def _gru_has_no_token(self) -> Self:
        if self.temporal == "gru" and self.pooling == "cls":
            raise ValueError("a GRU ends in its last state: leave out `pooling`")
        return self


class StageB(Temporal, Training):
    """The longitudinal models (the paper's Table A11)."""

    architecture: ClassVar = ("layers", "heads", "mlp_ratio", "temporal", "pooling", "age")

    weight_decay: NonNegativeFloat = 3e-3
    label_smoothing: Rate = 0.0


class BothStages(StageA):
    """`sl_e2e`, which trains as Stage A does. Its batch counts histories."""

    stage_b: Temporal


STAGE_A_SIZES: dict[Size, dict[str, Any]] = {
    "base": dict(layers=12, width=768, heads=12, mlp_width=2048, epochs=20, batch_size=60, lr=1e-4),
    "small": dict(layers=4, width=192, heads=3, mlp_width=512, epochs=10, batch_size=8, lr=3e-4),
    "tiny": dict(layers=1, width=64, heads=2, mlp_width=128, epochs=6, batch_size=8, lr=1e-3),
}
STAGE_B_SIZES: dict[Size, dict[str, Any]] = {
    "base": dict(layers=2, heads=8, mlp_ratio=8, epochs=20, batch_size=64, lr=3e-4),
    "small": dict(layers=2, heads=4, mlp_ratio=4, epochs=10, batch_size=32, lr=2e-4),
    "tiny": dict(layers=1, heads=2, mlp_ratio=2, epochs=8, batch_size=16, lr=5e-4),
}
TOKEN_CAPS = {1: 128, 2: 24}  # By voxel size in mm.


def check_heads(heads: int, width: int) -> None:
    """Raise ValueError unless a layer of this width can have this many attention heads."""
    if width % heads:
        raise ValueError(f"heads ({heads}) must divide Stage A's width ({width})")


def stage_a(recipe: Recipe, size: Size, resolution: int, overrides: dict[str, Any]) -> StageA:
    fast = recipe == "fast"
    inputs = {
        "cnn_size": size,
        "token_cap": TOKEN_CAPS[resolution] if fast else None,
        "standardise": fast,
        "jacobian": fast,
    }
    return StageA.model_validate(STAGE_A_SIZES[size] | decisions(recipe) | inputs | overrides)


def stage_b(recipe: Recipe, size: Size, overrides: dict[str, Any]) -> StageB:
    return StageB.model_validate(STAGE_B_SIZES[size] | decisions(recipe) | overrides)


def settings_of(model: str, a: StageA, b: StageB) -> Backbone | StageB:
    """What a network takes from its experiment's settings.

    A key that it has no use for is left out or fixed, so that changing it trains nothing again.
    """
    backbone, level, temporal = NETWORKS[model]
    if model != backbone:
        pooling = "cls" if level == "joint" else "mean" if temporal == "gru" else b.pooling
        return b.model_copy(update={"temporal": temporal or b.temporal, "pooling": pooling})
    if model in CNNS:
        return Backbone.model_validate(a.plain(*Backbone.model_fields) | {"dropout": 0})
    if model == "sa":
        return a
    own = a.plain() | dict(parcel_dropout=0)
    if model == "sl_e2e":
        history = Temporal(**b.plain(*Temporal.model_fields))
        return BothStages.model_validate(own | dict(parcel_pooling="scorer", stage_b=history))
    one_parcel = dict(grouping="atlas", membership="soft", pruned=0, parcel_pooling="mean")
    plain_tokens = dict(tokenizer="mlp", gem_exponent=1, token_cap=None)
    return StageA.model_validate(own | one_parcel | plain_tokens)


def decisions(recipe: Recipe) -> dict[str, Any]:
    """The part of a recipe that every model follows, the baselines too."""
    return dict.fromkeys(["weight_classes", "pick_threshold"], recipe == "fast")
