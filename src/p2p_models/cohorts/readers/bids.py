"""A BIDS dataset, such as one that Clinica wrote. Its tables are read in `bids_tables`."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from p2p_models.cohorts.cohort import NOT_T1, UNKNOWN_NAME, Download
from p2p_models.cohorts.folders import IMAGE_ENDINGS, absent, files_ending
from p2p_models.cohorts.readers import bids_tables, nifd
from p2p_models.cohorts.readers.bids_derivatives import add_derivative_columns
from p2p_models.cohorts.readers.bids_tables import ONLY_SESSION, PLACE
from p2p_models.cohorts.vocabulary import each, natural_key
from p2p_models.config.formats import BidsDataset
from p2p_models.derivatives import SCAN
from p2p_models.t1.traits import parse_entities

T1 = re.compile(r"_(T1w|UNIT1)\.nii(\.gz)?$")
FIRST_AGE = "the age in participants.tsv is taken to be that of this session"


def read(settings: BidsDataset) -> Download:
    root = settings.root
    sidecars = ("t1w.json", "unit1.json")
    files = files_ending(root, (*IMAGE_ENDINGS, *sidecars, "_sessions.tsv", "_scans.tsv"))
    places = files.str[len(str(root)) :].str.extract(PLACE)
    files = places.assign(source=files, session=places.session.fillna(ONLY_SESSION))
    images = add_derivative_columns(_images(files, settings), settings)
    people, sessions, listed = bids_tables.read_tables(settings, files)

    # Clinica lists visits without an image, and others list no sessions at all.
    visits = pd.concat([sessions[SCAN], images[SCAN]]).dropna().drop_duplicates()
    visits = visits.merge(sessions, on=SCAN, how="left", validate="1:1")
    visits = _with_participants(bids_tables.with_scan_dates(visits, listed), people)
    images = images.merge(visits.drop(columns="diagnosis"), on=SCAN, how="left", validate="m:1")
    tesla = listed.groupby("source").field_strength.min().to_dict()

    start = len(str(root)) + 1
    t1s = listed.source[listed.source.map(T1.search).notna()]
    from_nifd = images.subject.dropna().str.startswith("NIFD").all()  # Clinica keeps its codes.
    return Download(
        images.assign(field_strength=images.source.map(tesla)),
        visits,
        people,
        is_user_written=True,
        meanings=nifd.MEANINGS if from_nifd else {},
        notes=[
            *absent("T1 images in scans.tsv", t1s.str[start:], images.source.str[start:]),
            *absent("People in participants.tsv", people.subject, images.subject),
        ],
    )


def _images(files: pd.DataFrame, settings: BidsDataset) -> pd.DataFrame:
    sidecars = defaultdict(list)
    for path in files.source[files.source.str.endswith(".json")]:
        folder, _, name = path.rpartition("/")
        sidecars[folder].append(name)
    images = files[files.source.str.lower().str.endswith(IMAGE_ENDINGS)]
    rows = zip(images.source, images.subject, images.session, strict=True)
    return images.assign(
        session=images.session.where(images.subject.notna()),
        reason=[_reason_against(*row, settings) for row in rows],
        headers=[_sidecars_of(source, sidecars) for source in images.source],
    )


def _reason_against(source: str, subject: str, session: str, settings: BidsDataset) -> str | None:
    folder, _, name = source.rpartition("/")
    named = re.match(r"sub-([^_]+)_(?:ses-([^_]+)_)?", name)
    if pd.isna(subject) or not named:
        return UNKNOWN_NAME
    if (named[1], named[2] or session) != (subject, session):
        return "its name and its folder differ in subject or session"
    if not (folder.endswith("/anat") and T1.search(name)):
        return NOT_T1
    entities = parse_entities(name)
    if entities.get("part", "mag") != "mag":
        return "not a magnitude image"
    for key, labels in settings.entities.items():
        allowed_labels = labels if isinstance(labels, list) else [labels]
        if _strip_zeros(entities.get(key)) not in map(_strip_zeros, allowed_labels):
            return f"not selected by `entities`, which sets `{key}` to {labels or 'null'}"
    return None


def _strip_zeros(label: str | None) -> str | None:
    """YAML reads `run: 01` as 1."""
    return label and re.sub(r"^0+(?=\d+$)", "", label)


def _sidecars_of(source: str, sidecars: dict[str, list[str]]) -> list[str]:
    """The files that the image inherits from, the most specific first."""
    folder, _, name = source.rpartition("/")
    entities = set(name.partition(".")[0].split("_"))
    found = []
    while folder:
        names = sorted(sidecars.get(folder, ()), key=len, reverse=True)
        found += [
            f"{folder}/{name}" for name in names if entities >= set(Path(name).stem.split("_"))
        ]
        folder = folder.rpartition("/")[0]
    return found


def _with_participants(visits: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """A participant's values hold at their first session, unless the sessions say otherwise.

    The diagnosis lasts until a session gives another. The age is never repeated.
    """
    visits = visits.assign(visit=visits.session, order=each(visits.session, natural_key))
    # A session without a date stands before the next one by name that has one.
    place = visits.sort_values("order").groupby("subject").date.bfill()
    visits = visits.assign(place=place).sort_values(["subject", "place", "age", "order"])
    own = people.groupby("subject").first().reindex(visits.subject).set_axis(visits.index)
    by_person = visits.groupby("subject")
    undiagnosed = visits.diagnosis.notna().groupby(visits.subject).cumsum() == 0
    takes_age = (by_person.cumcount() == 0) & (by_person.age.transform("count") == 0)
    guessed = (
        takes_age & own.age.notna() & visits.date.isna() & visits.duplicated("subject", keep=False)
    )
    return visits.assign(
        diagnosis=visits.diagnosis.mask(undiagnosed, own.diagnosis),
        age=visits.age.mask(takes_age, own.age),
        age_capped=visits.age_capped.astype(float).mask(takes_age, own.age_capped.astype(float)),
        note=guessed.map({True: FIRST_AGE}),
    )
