"""Applying the T1 ranking to the images that any reader lists."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable

import pandas as pd

from p2p_models.cohorts.folders import sidecar_of
from p2p_models.cohorts.scanners import read_metadata
from p2p_models.cohorts.vocabulary import natural_key
from p2p_models.derivatives import SPACE
from p2p_models.errors import ScanError
from p2p_models.t1.ranking import (
    EXCLUSION_REASONS,
    compute_rank,
    describe_kind,
    get_exclusion_reason,
)
from p2p_models.t1.traits import (
    Trait,
    merge_traits,
    parse_description,
    parse_entities,
    parse_file_name,
    parse_metadata,
)

# FSL's template, under its BIDS identifier and the names that FSL-based pipelines use.
TEMPLATE_SPACES = (SPACE, "MNI152", "MNI", "FSL")
SERIES_SPECIFIC = merge_traits(EXCLUSION_REASONS) | Trait.NOT_T1 | Trait.OTHER_BODY_PART
SERIES_SPECIFIC |= Trait.THICK_SLICES | Trait.DERIVED | Trait.MP2RAGE
OTHER_ECHO = "combined with the first echo of its series"


def describe_wrong_space(space: str) -> str:
    return f"not in {SPACE} space: it is in {space} space, which `input: raw` would register"


def _get_file_exclusion_reason(path: str, traits: Trait, input: str) -> str | None:
    space = parse_entities(path).get("space", SPACE)
    if input == "mni" and space not in TEMPLATE_SPACES:
        return describe_wrong_space(space)
    return get_exclusion_reason(traits)


def check_image_file(path: str, input: str) -> None:
    """Raise `ScanError` if a dataset would exclude this image for its name or its sidecar."""
    sidecar = sidecar_of(path)
    metadata = read_metadata(sidecar) if os.path.isfile(sidecar) else {}
    traits = merge_traits([parse_file_name(path), *parse_metadata(metadata).values()])
    if reason := _get_file_exclusion_reason(path, traits, input):
        raise ScanError(f"{path} cannot be used: {reason}")


def rank_candidates(images: pd.DataFrame, input: str) -> pd.DataFrame:
    """Add `rank`, `kind`, `echoes` and exclusion reasons. A reader's own `rank` takes priority."""
    rows = []
    for image in images[images.reason.isna()].to_dict("index").values():
        path = image["source"]
        traits, has_metadata = Trait(image["header_traits"]), True
        if pd.notna(image["description"]):
            traits |= parse_description(image["description"])
        elif os.path.isdir(path):
            # The header is that of one file, so it must not exclude a directory of several series.
            traits = parse_file_name(path, image["subject"]) | (traits & ~SERIES_SPECIFIC)
            has_metadata = False
        else:
            traits |= parse_file_name(path, image["subject"])
        reason = _get_file_exclusion_reason(path, traits, input)
        rows.append((reason, compute_rank(traits), describe_kind(traits) if has_metadata else None))
    results = pd.DataFrame(rows, images.index[images.reason.isna()], ["reason", "rank", "kind"])
    images = images.assign(
        reason=images.reason.mask(images.reason.isna(), results.reason),
        rank=images["rank"].fillna(results["rank"].astype(float)),
        kind=results.kind,
    )
    return _group_echoes(images)


def _group_echoes(images: pd.DataFrame) -> pd.DataFrame:
    """Of files that differ only in `echo-`, the first is the candidate and names the others."""
    is_echo = images.reason.isna() & images.source.str.contains(r"_echo-\d+_[^/]*$")
    series: dict[tuple, dict[str, Hashable]] = defaultdict(dict)
    for index, path in images.source[is_echo].sort_values(key=lambda s: s.map(natural_key)).items():
        key = (images.subject[index], str(images.session[index]), re.sub(r"_echo-\d+", "", path))
        series[key].setdefault(os.path.basename(path), index)
    echoes, other_rows = {}, []
    for rows in series.values():
        first_row, *others = rows.values()
        echoes[first_row] = tuple(rows)[1:]
        other_rows += others
    return images.assign(
        echoes=pd.Series(echoes, dtype=object),
        reason=images.reason.mask(images.index.isin(other_rows), OTHER_ECHO),
    )
