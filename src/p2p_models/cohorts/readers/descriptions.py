"""What a series description in LONI's archive says of an image."""

import re

from p2p_models.cohorts.cohort import NOT_T1
from p2p_models.t1.traits import Trait, normalize_name, parse_description

POST_PROCESSED = re.compile(r"mask|normali[sz]ed|registered")


def reason_against(description: str) -> str | None:
    """The archive holds every modality, so an image must be named as a T1."""
    traits = parse_description(description)
    if Trait.DERIVED in traits or POST_PROCESSED.search(normalize_name(description)):
        return "a mask, a reformat or a normalised copy"
    return NOT_T1 if Trait.NOT_T1 in traits or Trait.T1 not in traits else None
