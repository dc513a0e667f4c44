"""`p2p predict`: from a table of scans to tables of predictions and a page for each person."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from p2p_models.config.versions import VERSIONS
from p2p_models.files import digest, write_tables
from p2p_models.jobs import progress
from p2p_models.prediction.bundle import Bundle
from p2p_models.prediction.output import TABLES, Output
from p2p_models.prediction.preprocess import preprocess_table, read_scans, scan_files
from p2p_models.shipped import VERSION


def predict_table(
    bundle_folder: Path,
    table: Path,
    folder: Path,
    options: Mapping[str, Any],
    resources: Path,
    arguments: Sequence[str],
) -> None:
    """`options` are settings of a `table` dataset, and `arguments` are Snakemake's."""
    bundle = Bundle.open(bundle_folder)
    kind = bundle.input(options.get("input"))
    dataset = {**options, "format": "table", "table": str(table.absolute()), "input": kind}
    output = Output(folder)
    progress.info("Preprocessing the scans of %s as `%s` images.", table, kind)
    preprocess_table(dataset, bundle.manifest.preprocessing, resources, output.work, arguments)
    write_predictions(bundle, output, kind)


def write_predictions(bundle: Bundle, output: Output, kind: str) -> None:
    """From the preprocessed scans in the output's work folder."""
    # Late, so that a mistake is told at once and torch takes no memory from the workflow's jobs.
    from p2p_models.prediction.case import Case
    from p2p_models.prediction.embeddings import scan_state
    from p2p_models.prediction.page import write_person_page
    from p2p_models.prediction.person import Person
    from p2p_models.prediction.predictor import Predictor

    scans = read_scans(output.work)
    people = dict(list(scans.groupby("subject", sort=False)))
    drawn_by = [bundle.digest, kind, VERSION, VERSIONS["report"]]
    states = {
        subject: digest(
            drawn_by,
            rows.to_csv(index=False),
            [scan_state(scan_files(output.work, subject, session)) for session in rows["session"]],
        )
        for subject, rows in people.items()
    }
    without_page = output.clear(states)

    predictor = Predictor(bundle)
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES}
    for done, (subject, rows) in enumerate(people.items(), start=1):
        case = Case(Person.predict(predictor, rows, output.work), predictor, kind)
        for name, part in case.tables.items():
            parts[name].append(part)
        if subject in without_page:
            write_person_page(case, output.page(subject))
            progress.info("Wrote %s (%d of %d)", output.page(subject), done, len(people))
    write_tables({name: pd.concat(part) for name, part in parts.items() if part}, output.folder)
    output.record(dict(states))
    progress.info(
        "Wrote %s. %d of %d scans have a probability.",
        *(output.tables["predictions"], (scans["status"] == "pass").sum(), len(scans)),
    )
