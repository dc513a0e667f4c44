"""The one ranking of a visit's T1 images, as a function of their traits."""

from collections.abc import Callable, Iterable
from functools import cache

from p2p_models.t1.traits import Trait

EXCLUSION_REASONS = {
    Trait.CONTRAST_AGENT: "a contrast agent was used",
    Trait.MP2RAGE_COMPONENT: "an inversion image or a T1 map, not the UNI image of an MP2RAGE",
}
# Scanners type these as DERIVED, but they are the T1 of their sequence.
FINAL_IMAGES = Trait.UNI | Trait.COMBINED_ECHOES


def _is_distorted(traits: Trait) -> bool:
    return Trait.DISTORTED in traits and Trait.DISTORTION_CORRECTED not in traits


# Each penalty outweighs all that follow it.
MAJOR_PENALTIES: list[Callable[[Trait], bool]] = [
    lambda traits: Trait.OTHER_BODY_PART in traits,
    lambda traits: Trait.NOT_T1 in traits or Trait.T1 not in traits,
    lambda traits: Trait.TEMPLATE_SPACE in traits,
    lambda traits: Trait.THICK_SLICES in traits,
    lambda traits: Trait.MP2RAGE in traits and Trait.UNI not in traits,
    lambda traits: Trait.DERIVED in traits and not traits & FINAL_IMAGES,
]
MINOR_PENALTIES: list[Callable[[Trait], bool]] = [
    lambda traits: not traits & (Trait.VOLUMETRIC | FINAL_IMAGES | Trait.SEPARATE_ECHOES),
    lambda traits: Trait.ARCHIVE_PROCESSED in traits,
    lambda traits: Trait.COMPRESSED_SENSING in traits,
    lambda traits: Trait.UNI in traits,
    lambda traits: Trait.NORMALISED not in traits,
    _is_distorted,
    lambda traits: Trait.SEPARATE_ECHOES in traits,
    lambda traits: Trait.REPEAT in traits,
    lambda traits: Trait.ACCELERATED in traits,
    lambda traits: Trait.DISTORTION_CORRECTED not in traits,
    lambda traits: Trait.DISTORTION_CORRECTED_3D not in traits,
]
KIND_LABELS = {
    Trait.TEMPLATE_SPACE: "template-space",
    Trait.THICK_SLICES: "thick-slice",
    Trait.UNI: "MP2RAGE",
    Trait.SEPARATE_ECHOES | Trait.COMBINED_ECHOES: "multi-echo",
    Trait.COMPRESSED_SENSING: "compressed-sensing",
    Trait.ARCHIVE_PROCESSED: "archive-processed",
    Trait.NORMALISED: "intensity-normalised",
    Trait.DISTORTION_CORRECTED: "distortion-corrected",
}


def get_exclusion_reason(traits: Trait) -> str | None:
    """Why an image is never used, even if its visit has no other."""
    return next((reason for trait, reason in EXCLUSION_REASONS.items() if trait in traits), None)


@cache
def compute_rank(traits: Trait) -> int:
    """Lower is better."""
    penalties = [*MAJOR_PENALTIES, *MINOR_PENALTIES]
    return sum(2**power for power, applies in enumerate(penalties[::-1]) if applies(traits))


def can_substitute(rank: float, chosen_rank: float) -> bool:
    """Whether an image of `rank` is a repeat: one without a further major penalty."""
    return rank // 2 ** len(MINOR_PENALTIES) <= chosen_rank // 2 ** len(MINOR_PENALTIES)


@cache
def describe_kind(traits: Trait) -> str:
    """The traits that bias volumes, in fixed words: header text may identify the subject."""
    labels = [label for trait, label in KIND_LABELS.items() if traits & trait]
    return ", ".join(labels + ["not distortion-corrected"] * _is_distorted(traits)) or "plain"


def describe_kind_changes(scans: Iterable[tuple[str, str | None]]) -> list[str | None]:
    """For each (subject, kind) in time order, a note if the subject's previous kind differs."""
    previous_kinds: dict[str, str] = {}
    notes: list[str | None] = []
    for subject, kind in scans:
        previous_kind = previous_kinds.get(subject, kind)
        has_changed = kind and kind != previous_kind
        notes.append(
            f"the kind of T1 changed from ({previous_kind}) to ({kind})" if has_changed else None
        )
        if kind:
            previous_kinds[subject] = kind
    return notes
