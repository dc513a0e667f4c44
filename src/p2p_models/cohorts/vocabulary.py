"""One spelling for each diagnosis, sex, manufacturer, field strength and label."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

CN, MCI, AD, FTD, OTHER_DEMENTIA = "CN", "MCI", "AD", "FTD", "NON-AD DEMENTIA"
SPELLINGS = {
    CN: "CN NL NC HC CU CON CTL CTRL Control Controls Normal Healthy HealthyControl NormalControl "
    "CognitivelyNormal CognitivelyUnimpaired Nondemented SMC",
    MCI: "MCI EMCI LMCI aMCI MildCognitiveImpairment",
    AD: "AD DAT Dementia Demented ADDementia ProbableAD Alzheimer Alzheimers AlzheimerDisease "
    "AlzheimersDisease AlzheimersDementia",
    FTD: "FTD FrontotemporalDementia",
    OTHER_DEMENTIA: "NonADDementia OtherDementia",
    "ATR": "ATR",  # the phantom's atrophy
}
DIAGNOSES = {word.lower(): name for name, words in SPELLINGS.items() for word in words.split()}
# Part of a diagnosis for the built-in tasks, but a task of the user's can name one by itself.
SUBGROUPS = ("SMC", "EMCI", "LMCI", "AMCI")
SEXES = {"m": "M", "male": "M", "man": "M", "f": "F", "female": "F", "woman": "F"}
SEXES |= {"o": "O", "other": "O"}
SEX_CODES = {"1": "M", "2": "F"}  # in ADNI, AIBL, NIFD and OASIS-3; elsewhere they may differ
MAX_AGE = 120  # years
MANUFACTURERS = {"Siemens": "siemens", "GE": r"ge\b|gems|general electric", "Philips": "philips"}


def each(values: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """Apply `function` once per distinct value. Missing values stay missing."""
    # Not `unique`, which compares strings only up to a NUL.
    results = {value: function(value) for value in set(values.dropna().tolist())}
    return values.map(results).astype(object)


@lru_cache(maxsize=2**14)  # A BIDS dataset repeats its headers in thousands of files.
def squash(text: str) -> str:
    """Lower-case letters and digits only, to compare names however they are typed."""
    return re.sub(r"[\W_]+", "", text.casefold())


def tidy(text: str) -> str:
    """A free value in upper case, with single spaces, and a code such as 1.0 as 1."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(text.upper().split()))


def diagnosis_name(value: str) -> str:
    """CN, MCI, AD, FTD or NON-AD DEMENTIA for their usual spellings; any other value as itself."""
    # Only punctuation that cannot change the meaning is dropped: "AD?" and "MCI+" stay apart.
    return DIAGNOSES.get(re.sub(r"[\s_.'\u2019]|-(?=.)", "", value.casefold()), tidy(value))


def group_name(value: str) -> str:
    """As `diagnosis_name`, but a subgroup such as LMCI keeps its own name."""
    subgroup = squash(value).upper()
    return subgroup if subgroup in SUBGROUPS else diagnosis_name(value)


def translated(values: pd.Series, meanings: Mapping[str, str]) -> pd.Series:
    """The values, with the user's own `meanings` put in."""
    own = {tidy(value): meaning for value, meaning in meanings.items()}
    return each(values, lambda value: own.get(tidy(value), value))


def sex_name(value: str) -> str | None:
    return SEXES.get(value.casefold())


def manufacturer_name(value: str) -> str:
    known = (name for name, start in MANUFACTURERS.items() if re.match(start, value, re.I))
    return next(known, tidy(value))


def nominal_tesla(strength: pd.Series) -> pd.Series:
    """Field strengths as they are sold: 2.89 T is 3 T, and 15000 (gauss) is 1.5 T."""
    tesla = strength.where(strength < 100, strength / 10_000).where(strength > 0)
    for nominal in (1.5, 3.0, 7.0):
        tesla = tesla.mask(np.isclose(tesla, nominal, rtol=0.05), nominal)
    return tesla


def bids_label(text: str, entity: str) -> str:
    """`text` less its `sub-` or `ses-` and all but letters, digits and `+`. May be empty."""
    bare = re.sub(r"^(\d+)\.0$", r"\1", re.sub(rf"(?i)^{entity}-", "", text))
    return re.sub(r"[^A-Za-z0-9+]", "", unicodedata.normalize("NFKD", bare))


def normalize_id(text: str) -> str:
    """A key that IDs share if they differ only in leading zeros, letter case or punctuation."""
    runs = re.findall(r"\d+|[^\W\d_]+", text.casefold())
    return " ".join(run.lstrip("0") or "0" for run in runs)


def natural_key(text: str) -> str:
    """A key that sorts "v2" before "v10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
