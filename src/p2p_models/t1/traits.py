"""The traits of an image, from its name and from the fields of its DICOM header or sidecar."""

import re
from collections.abc import Iterable, Mapping
from enum import Flag, auto
from functools import lru_cache, reduce
from operator import or_
from pathlib import PurePath
from typing import Any


class Trait(Flag):
    """Positive evidence only, so the traits from several fields combine by union."""

    T1 = auto()
    NOT_T1 = auto()
    CONTRAST_AGENT = auto()
    OTHER_BODY_PART = auto()
    TEMPLATE_SPACE = auto()
    VOLUMETRIC = auto()
    THICK_SLICES = auto()
    DERIVED = auto()
    ARCHIVE_PROCESSED = auto()
    MP2RAGE = auto()
    MP2RAGE_COMPONENT = auto()
    UNI = auto()
    SEPARATE_ECHOES = auto()
    COMBINED_ECHOES = auto()
    NORMALISED = auto()
    DISTORTED = auto()
    DISTORTION_CORRECTED = auto()
    DISTORTION_CORRECTED_3D = auto()
    COMPRESSED_SENSING = auto()
    ACCELERATED = auto()
    REPEAT = auto()


NO_TRAITS = Trait(0)
MAX_THIN_SLICE_MM = 2.5
NATIVE_SPACES = ("t1w", "orig", "native", "individual", "scanner", "anat", "fsnative", "acpc")


def _match_word(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


# The patterns apply to the result of `normalize_name`.
SEQUENCE = r"mp2?_?rage|^mpr(_|$)|t1_mpr|spgr|tfe|tfl|bravo|mt1|grad_?warp|n3m"
# What may precede T1 or T2 in a word: SAGT2 is a T2, but iPAT2 and visit2 are not.
WEIGHTING_PREFIX = r"(?<![a-z])(s?sag|cor|tra|ax|axial|[dsw]|[ft]?se|ir)?"
T1_NAME = rf"{SEQUENCE}|{WEIGHTING_PREFIX}t1"
NAME_PATTERNS = {
    Trait.T1: T1_NAME,
    Trait.NOT_T1: rf"{WEIGHTING_PREFIX}t2|flair|dwi|dti|diff|bold|fmri|(field|b1)_?map|calib"
    + r"|locali[sz]er|scout|survey|"
    + _match_word("pd|swi|asl|tof|b1(?!_corr)"),
    Trait.OTHER_BODY_PART: r"^(?!.*(brain|head)).*(spin[ea](?!cho)|cervical|thoracic|lumbar|"
    + _match_word("cord|neck|chest|abdomen")
    + ")",
    Trait.VOLUMETRIC: rf"{SEQUENCE}|(?<!dis)3_?d|unit1",
    Trait.DERIVED: r"reformat|(rage|spgr).*_mpr_(tra|cor|sag)",
    Trait.ARCHIVE_PROCESSED: r"^mpr(_r)?$|grad_?warp|(?<![a-z])(n3|mt1)|scaled",
    Trait.MP2RAGE: r"mp2_?rage",
    Trait.MP2RAGE_COMPONENT: r"inv_?0?[12](?!\d)|t1_?map|mp2_?rage.*_t1_images",
    Trait.UNI: r"unit1|rageuni|" + _match_word("uni(den|form)?"),
    Trait.SEPARATE_ECHOES: r"(?<![a-z])echo_\d+(_|$)",
    Trait.COMBINED_ECHOES: _match_word("(.*rage)?rms"),
    Trait.NORMALISED: r"(?<!no_)(?<!non_)(?<!un_)" + _match_word("norm(ali[sz]ed)?"),
    Trait.DISTORTED: r"(_|p2)nd(_|$)|^orig",
    Trait.DISTORTION_CORRECTED: r"dis[23]_?d",
    Trait.DISTORTION_CORRECTED_3D: r"dis3_?d",
    Trait.COMPRESSED_SENSING: r"compressed|hyper_?sense|" + _match_word("[ch]s(mprage)?"),
    Trait.ACCELERATED: r"accel|grappa|sense|(?<!m)p2",
    Trait.REPEAT: r"repeat|rpt|^mpr_r(_|$)",
}
AGENT = r"gad|gd|km|ce"
NEGATED_AGENT = re.compile(
    _match_word(rf"(pre|non?|without|wo|w_o|before|ohne|sans)_?(contrast[a-z]*|gado[a-z]*|{AGENT})")
)
NAMED_AGENT = _match_word(
    r"contrast(e|enhanced)?|gad[oa][a-z]*|dotarem|magnevist|omniscan|(multi|pro)_?hance|clariscan"
    rf"|post_?(contrast|con|c|gado[a-z]*|{AGENT})|(t1w?|mprage)(c|gado|post|{AGENT})"
)
AGENT_IN_DESCRIPTION = re.compile(
    f"{NAMED_AGENT}|" + _match_word(f"{AGENT}|post(?!_(op|proc|fossa))")
)
# In a file name, "post" can be a time point, and an abbreviation before the sequence an ID.
AGENT_IN_FILE_NAME = re.compile(f"{NAMED_AGENT}|({T1_NAME}).*{_match_word(AGENT)}")
NO_AGENT = re.compile(
    r"(0[0_]*(ml|cc)?|n|n_?a|nil|null|false|off|nein|nativ.*|unknown|removed|anonym.*|unenhanced"
    r"|(no|non|none|not|pre|without|wo|ohne|kein|sans)(_.*|contrast|gad|gd|ce|enhanced)?)?"
)
IMAGE_TYPES = {
    Trait.NOT_T1: {"LOCALIZER", "P", "PHASE", "R", "REAL", "I", "IMAGINARY"},
    Trait.DERIVED: {"DERIVED"},
    Trait.MP2RAGE_COMPONENT: {"T1 MAP", "T1MAP", "T1_MAP", "INV1", "INV2"},
    Trait.UNI: {"UNI"},
    Trait.COMBINED_ECHOES: {"MEAN", "RMS"},
    Trait.NORMALISED: {"NORM"},
    Trait.DISTORTED: {"ND"},
    Trait.DISTORTION_CORRECTED: {"DIS2D", "DIS3D"},
    Trait.DISTORTION_CORRECTED_3D: {"DIS3D"},
}


def merge_traits(traits: Iterable[Trait]) -> Trait:
    return reduce(or_, traits, NO_TRAITS)


def normalize_name(name: str) -> str:
    """Lower case, with "_" for punctuation and camelCase boundaries, and "contrast" for "+C"."""
    # LONI's directory names have "_" for each punctuation mark, so " +C" is "__C".
    name = re.sub(r"(?i)(\+\s*|__)c(?![a-z\d])|(?<![a-z])c\+", " contrast ", name)
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


@lru_cache(maxsize=2**12)
def parse_description(description: str, agent_pattern: re.Pattern = AGENT_IN_DESCRIPTION) -> Trait:
    """The traits that a series description implies."""
    name = normalize_name(description)
    traits = merge_traits(t for t, pattern in NAME_PATTERNS.items() if re.search(pattern, name))
    has_agent = agent_pattern.search(NEGATED_AGENT.sub("", name))
    return traits | Trait.CONTRAST_AGENT if has_agent else traits


def parse_entities(path: str) -> dict[str, str]:
    """The BIDS entities of a file name, and its `suffix`. Empty if it is no BIDS name."""
    *pairs, suffix = path.rpartition("/")[2].partition(".")[0].split("_")
    entities = dict(pair.split("-", 1) for pair in pairs if "-" in pair)
    return entities | {"suffix": suffix} if "sub" in entities else {}


def parse_file_name(path: str, subject: str = "") -> Trait:
    """The traits of an image that its dataset lists as a T1 of `subject`."""
    entities = parse_entities(path)
    traits = Trait.T1
    if entities.get("space", "t1w").lower() not in NATIVE_SPACES:
        traits |= Trait.TEMPLATE_SPACE
    if _names_agent(entities.get("ce")):
        traits |= Trait.CONTRAST_AGENT
    name = PurePath(path).name
    if entities:
        name = "T1w_" + re.sub(r"(?<![^_])(sub|ses|ce|space)-[^_]+_", "", name)
    elif len(subject) > 2 or subject.isalpha():
        name = re.sub(_match_word(r"[\W_]?".join(map(re.escape, subject))), "", name, flags=re.I)
    # Without IDs and dates, few names are distinct, so `parse_description` is cached.
    return traits | parse_description(re.sub(r"\d{3,}", "0", name), AGENT_IN_FILE_NAME)


def parse_metadata(metadata: Mapping[str, Any]) -> dict[str, Trait]:
    """The traits of each field that `metadata` has. Sidecars use the keywords of DICOM."""
    traits = {key: parse(metadata[key]) for key, parse in FIELD_PARSERS.items() if key in metadata}
    # Some vendors name the whole examination in ProtocolName, as in "Brain with contrast".
    if metadata.get("SeriesDescription") and Trait.T1 not in traits.get("ProtocolName", NO_TRAITS):
        traits.pop("ProtocolName", None)
    elif metadata.get("SeriesDescription"):
        traits["ProtocolName"] &= Trait.CONTRAST_AGENT | Trait.MP2RAGE
    return traits


def _names_agent(value: Any) -> bool:
    return not NO_AGENT.fullmatch(normalize_name(str(value or "")))


def _parse_agent(value: Any) -> Trait:
    return Trait.CONTRAST_AGENT if _names_agent(value) else NO_TRAITS


def _parse_image_type(value: Any) -> Trait:
    terms = {term.strip() for term in re.findall(r"[\w ]+", str(value).upper())}
    return merge_traits(trait for trait, names in IMAGE_TYPES.items() if terms & names)


def _parse_body_part(value: Any) -> Trait:
    return parse_description(str(value)) & Trait.OTHER_BODY_PART


def _parse_slice_thickness(value: Any) -> Trait:
    is_thick = isinstance(value, int | float) and value > MAX_THIN_SLICE_MM
    return Trait.THICK_SLICES if is_thick else NO_TRAITS


def _parse_gradient_correction(value: Any) -> Trait:
    return {"True": Trait.DISTORTION_CORRECTED, "False": Trait.DISTORTED}.get(str(value), NO_TRAITS)


FIELD_PARSERS = {
    "SeriesDescription": lambda value: parse_description(str(value)),
    "ProtocolName": lambda value: parse_description(str(value)),
    "ImageType": _parse_image_type,
    "ImageTypeText": _parse_image_type,
    "ContrastBolusAgent": _parse_agent,
    "ContrastBolusIngredient": _parse_agent,
    "ContrastBolusVolume": _parse_agent,
    "ContrastBolusAgentAdministered": _parse_agent,
    "BodyPart": _parse_body_part,
    "BodyPartExamined": _parse_body_part,
    "MRAcquisitionType": lambda value: Trait.VOLUMETRIC if value == "3D" else NO_TRAITS,
    "SliceThickness": _parse_slice_thickness,
    "NonlinearGradientCorrection": _parse_gradient_correction,
}
