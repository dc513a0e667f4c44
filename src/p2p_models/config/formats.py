"""The settings of each format of downloaded cohort."""

from typing import Literal

from pydantic import ConfigDict, Field

from p2p_models.config.base import UserPath
from p2p_models.config.dataset import DatasetSettings

DateOrder = Literal["day_first", "month_first"]


class Downloaded(DatasetSettings):
    """What all formats that are read from disk share."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # for codes such as {0: CN, 1: AD}

    # What the dataset's own diagnosis values mean, where they are not the usual words.
    diagnoses: dict[str, str] = Field(default_factory=dict)
    # The furthest that a scan may be from the clinical visit that gives it its diagnosis.
    match_days: int = Field(180, ge=0, le=730)
    # How to read 03/04/2011 in a column where no other date settles it.
    date_order: DateOrder | None = None
    # How many scans may be excluded because their files are missing or are broken links.
    max_missing: int = Field(0, ge=0)


class TableDataset(Downloaded):
    format: Literal["table"]
    table: UserPath


class BidsDataset(Downloaded):
    format: Literal["bids"]
    root: UserPath
    diagnosis_column: str | None = None  # by default `diagnosis` or `pathology`, if there
    # The labels that a T1's file name must have, as in {acq: mprage}. None: the entity is absent.
    entities: dict[str, str | list[str | None] | None] = Field(default_factory=dict)


class PublicCohort(Downloaded):
    """A cohort whose images are under `root` and whose tables are under `tables`, or `root`."""

    root: UserPath
    tables: UserPath | None = None
    date_order: DateOrder | None = "month_first"


class AdniDataset(PublicCohort):
    format: Literal["adni"]
    cohort: str | None = "adni"


class AiblDataset(PublicCohort):
    format: Literal["aibl"]
    cohort: str | None = "aibl"


class MiriadDataset(PublicCohort):
    format: Literal["miriad"]
    cohort: str | None = "miriad"


class NifdDataset(PublicCohort):
    format: Literal["nifd"]
    cohort: str | None = "nifd"


class OasisCohort(PublicCohort):
    # OASIS diagnoses AD at a Clinical Dementia Rating of 0.5, where other cohorts often say MCI.
    very_mild_dementia: Literal["AD", "MCI"] = "AD"


class Oasis2Dataset(OasisCohort):
    format: Literal["oasis2"]
    cohort: str | None = "oasis2"


class Oasis3Dataset(OasisCohort):
    format: Literal["oasis3"]
    cohort: str | None = "oasis3"
    match_days: int = Field(365, ge=0, le=730)


DownloadedDataset = (
    TableDataset
    | BidsDataset
    | AdniDataset
    | AiblDataset
    | MiriadDataset
    | NifdDataset
    | Oasis2Dataset
    | Oasis3Dataset
)
