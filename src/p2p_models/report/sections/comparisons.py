"""Each model's paired difference from `sa` and the baselines."""

from collections.abc import Iterator

import pandas as pd

from p2p_models.analysis.comparisons import REFERENCES
from p2p_models.report import style
from p2p_models.report.blocks import Block, Table, file_name
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import METRICS, by_model, spread_out, with_interval
from p2p_models.report.source import sources

TABLES = {"all visits": "differences", "first visits": "differences_first_visits"}


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "comparisons"):
        experiment = source.experiment
        differences = pd.concat(
            source.read(name).assign(visits=visits) for visits, name in TABLES.items()
        )
        yield source.heading
        for dataset in experiment.datasets:
            own = differences[differences["dataset"] == dataset]
            rows = by_model(own[(own["aggregation"] == "folds") & own["metric"].isin(METRICS)])
            rows = rows.sort_values(
                "reference", key=lambda names: names.map(REFERENCES.index), kind="stable"
            )
            labels = {"Against": rows["reference"], "Model": map(style.model_label, rows["model"])}
            titles = rows["metric"].map(METRICS) + ",\n" + rows["visits"]
            shown = spread_out(rows, labels, titles, lambda row: with_interval(row, "+.3f"))
            caption = (
                f"On “{dataset}”: a model's score less that of the one it is set against, as a "
                "mean over folds. "
            )
            caption += (
                "Both are scored on the same resamples of people. A 95% interval that holds 0 "
                "shows no clear difference; none is corrected for the number of comparisons."
                if rows["ci_low"].notna().any()
                else "There are too few people for intervals."
            )
            warning = study.warning(experiment.dataset, dataset)
            name = file_name("differences", experiment.name, dataset)
            yield Table(name, caption, own, warning, shown, n_labels=2)
