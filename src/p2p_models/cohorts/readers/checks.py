"""Checks of tables that users write themselves, in the `table` and `bids` formats."""

import pandas as pd

from p2p_models.cohorts.tables.table import Table
from p2p_models.cohorts.timeline import as_years, births, get_exact_ages
from p2p_models.cohorts.vocabulary import bids_label, each, normalize_id
from p2p_models.errors import abridged

MAX_LABEL = 64  # characters; file names hold two labels, and may have 255
WHOLE_AGE_SLACK = 1.1  # years; an age in whole years is off by up to one
DECIMAL_AGE_SLACK = 0.6  # and one with decimals may be rounded to half a year


def refuse_differences(
    table: Table,
    column: str,
    values: pd.Series,
    groups: list[pd.Series],
    cause: str,
    tolerance: float | pd.Series | None = None,
) -> None:
    """Refuse rows whose value is not that of their group's first row, which is `{other}`."""
    known = values.notna() & pd.concat(groups, axis=1).notna().all(axis=1)
    values = values[known]
    first = values.index.to_series().groupby([group[known] for group in groups]).transform("first")
    theirs = values[first].set_axis(values.index)
    differs = values != theirs if tolerance is None else (values - theirs).abs().gt(tolerance)
    causes = first[differs].map(
        lambda row: cause.format(
            other=f"{table.origins[row].rpartition(', ')[2]} ({table.cell(row, column)})"
        )
    )
    table.refuse(differs, column, causes)


def bids_labels(
    table: Table, column: str, entity: str, within: pd.Series | None = None
) -> pd.Series:
    """The IDs in `column` as BIDS labels. Two IDs may not meet in one label, in any letter case."""
    ids = table.text(column)
    labels = each(ids, lambda text: bids_label(text, entity))
    unfit = each(labels, lambda label: not 0 < len(label) <= MAX_LABEL).eq(True)
    table.refuse(unfit, column, f"must have 1 to {MAX_LABEL} Latin letters or digits")
    rounded = ids.astype("string").str.fullmatch(r"\d[.,]\d+E\+\d+", na=False).astype(bool)
    table.refuse(rounded, column, "is a long ID that a spreadsheet has rounded")
    labels = labels.mask(unfit | rounded)
    groups = [each(labels, str.lower), *([] if within is None else [within])]
    cause = "and {other} would get the same BIDS label. Spell them alike, or rename one"
    refuse_differences(table, column, ids, groups, cause)
    return labels


def find_id_variants(ids: pd.DataFrame) -> list[str]:
    """A message for each ID that differs from another only in leading zeros or letter case.

    `ids` has each ID's `label` and `origin`, and the `scope` in which it is unique.
    """
    ids = ids.dropna(subset=["label", "scope"]).drop_duplicates(
        ["scope", "label"], ignore_index=True
    )
    ids = ids.assign(key=each(ids.label, normalize_id))
    first = ids.groupby(["scope", "key"])[["label", "origin"]].transform("first")
    variants = ids.join(first.add_prefix("first_"))[ids.label != first.label]
    return abridged(
        [
            f"{row.origin}: the ID '{row.label}' and '{row.first_label}' ({row.first_origin}) "
            "differ only in leading zeros or letter case. Spell them alike, or rename one."
            for row in variants.itertuples()
        ]
    )


def check_ages(table: Table, rows: pd.DataFrame) -> None:
    """A person's `age` must advance with their `date` or `session`, as a baseline age does not."""
    exact_ages = get_exact_ages(rows)
    born = rows.subject.map(births(rows.assign(age=exact_ages))).astype(float)
    is_below_cap = as_years(rows.date) - born < rows.age - WHOLE_AGE_SLACK
    cause = "is above the age that follows from its date and this subject's other rows"
    table.refuse(exact_ages.isna() & is_below_cap, "age", cause)
    rows = rows.assign(age=exact_ages)
    whole = rows.subject.isin(rows.subject[rows.age % 1 == 0])
    refuse_differences(
        table,
        "age",
        as_years(rows.date) - rows.age,
        [rows.subject],
        "and {other} do not fit their dates. Give the age at each visit, or at only one",
        tolerance=whole.map({True: WHOLE_AGE_SLACK, False: DECIMAL_AGE_SLACK}),
    )
    undated = rows[~rows.subject.isin(rows.subject[rows.date.notna()])].dropna(subset="age")
    distinct = undated.groupby("subject")[["session", "age"]].nunique()
    if (distinct.age == 1).all():
        table.refuse(
            rows.subject.isin(distinct.index[distinct.session >= 3]) & rows.age.notna(),
            "age",
            "is this person's age at three sessions or more, and nobody's age advances. Give the "
            "age at each visit, with decimals, or each visit's date",
        )
