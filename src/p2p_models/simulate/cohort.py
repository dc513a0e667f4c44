"""The people, visits and ground truth of a simulated cohort. No image is made here."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from p2p_models.cohorts.timeline import YEAR
from p2p_models.config.phantom import PhantomDataset
from p2p_models.config.simulated import Group, SimulatedDataset
from p2p_models.files import digest
from p2p_models.simulate.regions import VOLUME_COLUMNS, draw_volumes

ID_PREFIX = "sim"
VISIT_MONTHS = np.array([0, 6, 12, 18, 24, 36, 48, 60, 72, 84])
ATTENDED, SCANNED = 0.9, 0.7  # shares of the follow-up visits, and of the attended ones
STUDY_STARTS = np.datetime64("2010-01-01")
SITES = (("A", "Siemens", 3.0), ("B", "GE", 1.5), ("C", "Philips", 3.0), ("D", "Siemens", 1.5))


@dataclass(frozen=True)
class Course:
    """How the people of one group fare."""

    diagnosis: str  # at the first visit
    crisis: tuple[float, float]  # range of years from the first visit to the dementia stage
    pace: float  # of the disease's atrophy, as a multiple of that in dementia
    drop_out: float  # hazard a year
    declines: bool  # whether the dementia stage brings a diagnosis of AD


COURSES: dict[Group, Course] = {
    # Some healthy people carry the disease's first changes.
    "CN": Course("CN", (8, 40), 1, 0.06, declines=False),
    "AD": Course("AD", (-3, 0), 1, 0.25, declines=True),
    "sMCI": Course("MCI", (-1, 7), 0.4, 0.08, declines=False),
    "pMCI": Course("MCI", (0.3, 4), 1, 0.08, declines=True),
}


@dataclass(frozen=True)
class Dice:
    """The randomness of one dataset: an independent stream for each thing that is drawn."""

    seed: int
    name: str

    @classmethod
    def of(cls, settings: SimulatedDataset | PhantomDataset, study_seed: int, name: str) -> "Dice":
        return cls(study_seed if settings.seed is None else settings.seed, name)

    def stream(self, *keys: str) -> np.random.Generator:
        return np.random.default_rng(int(digest(self.seed, self.name, *keys), 16))


def draw_cohort(settings: SimulatedDataset, seed: int, name: str) -> pd.DataFrame:
    """One row per visit, by person and time: the `table` format's columns, then the truth.

    `path` is relative to the dataset's raw folder, and missing for a visit without a scan.
    The truth is `group`, `dementia_age` (missing for those who never get there), `head_size`
    (as a multiple of the template's volume) and the VOLUME_COLUMNS. A larger cohort starts with
    the people of a smaller one.
    """
    dice = Dice.of(settings, seed, name)
    rows = []
    for number, group in enumerate(deal_groups(settings.groups, settings.people), start=1):
        subject = f"{ID_PREFIX}{digest(name)[:6]}{number:04d}"
        rows += draw_person(dice.stream(subject), subject, group, settings.max_visits)
    table = pd.DataFrame(rows)
    is_dicom = table["path"].notna().cumsum() <= settings.dicom
    table["path"] += np.where(is_dicom, "", ".nii.gz")
    return table.astype({"date": "datetime64[ns]"})


def deal_groups(sizes: dict[Group, float], people: int) -> list[Group]:
    """A group for each person, so that the first n are in proportion for every n."""
    turns = [
        ((member + 0.5) / sizes[group], group)
        for group in COURSES
        if sizes.get(group)
        for member in range(people)
    ]
    return [group for _, group in sorted(turns, key=lambda turn: turn[0])[:people]]


def draw_person(
    rng: np.random.Generator, subject: str, group: Group, max_scans: int
) -> list[dict[str, Any]]:
    course = COURSES[group]
    male = bool(rng.random() < 0.5)
    site, manufacturer, field_strength = SITES[rng.integers(len(SITES))]
    # The template is larger than most heads.
    head_size = (0.82 if male else 0.73) * rng.lognormal(0, 0.07)
    first_age = 58 + 32 * rng.beta(3, 3)
    first_date = STUDY_STARTS + np.timedelta64(int(rng.integers(3 * 365)), "D")

    months, days, scanned = draw_visits(rng, course.drop_out)
    scanned &= scanned.cumsum() <= max_scans
    ages = first_age + days / YEAR
    dementia_age = first_age + rng.uniform(*course.crisis)
    # People differ in how many years of atrophy they bear before dementia.
    onset = dementia_age - rng.normal(6.3, 1.8)
    volumes = draw_volumes(rng, ages, onset, course.pace * rng.lognormal(0, 0.2), male)

    sessions = [f"M{month:03d}" for month in months]
    paths = {
        session: f"sub-{subject}/ses-{session}/anat/sub-{subject}_ses-{session}_T1w"
        for session in compress(sessions, scanned)
    }
    return [
        {
            "subject": subject,
            "session": session,
            "path": paths.get(session),
            "age": round(age, 3),
            "diagnosis": "AD" if course.declines and age >= dementia_age else course.diagnosis,
            "date": first_date + np.timedelta64(int(day), "D"),
            "sex": "M" if male else "F",
            "site": site,
            "manufacturer": manufacturer,
            "field_strength": field_strength,
            "group": group,
            "dementia_age": round(dementia_age, 3) if course.declines else np.nan,
            "head_size": round(head_size, 5),
            **dict(zip(VOLUME_COLUMNS, volume, strict=True)),
        }
        for session, day, age, volume in zip(sessions, days, ages, volumes.round(5), strict=True)
    ]


def draw_visits(
    rng: np.random.Generator, drop_out: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The planned month, the real day and whether there is a scan, of each attended visit."""
    first = VISIT_MONTHS == 0
    years = VISIT_MONTHS / 12
    late = np.where(first, 0, rng.triangular(-30, 0, 75, len(first)))
    days = np.round(years * YEAR + late).astype(int)
    enrolled = years <= rng.exponential(1 / drop_out)
    attended = first | (enrolled & (rng.random(len(first)) < ATTENDED))
    scanned = first | (rng.random(len(first)) < SCANNED)
    return VISIT_MONTHS[attended], days[attended], scanned[attended]
