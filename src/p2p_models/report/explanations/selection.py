"""Restrict anatomical results to the models whose AUC interval lies above 0.5."""

from collections.abc import Iterator

import pandas as pd

from p2p_models.analysis.cautions import listed
from p2p_models.analysis.saliency import select_models_above_chance
from p2p_models.report import style
from p2p_models.report.blocks import Block, Paragraph
from p2p_models.report.source import Source


def read_above_chance(source: Source, name: str) -> pd.DataFrame:
    """The rows of the table `name` for those models."""
    table, experiment = source.read(name), source.experiment
    models = select_models_above_chance(experiment.metrics, experiment.dataset)
    return table[table["model"].isin(models)]


def describe_omitted_models(source: Source) -> Iterator[Block]:
    omitted = set(source.read("fold_saliency")["model"])
    omitted -= set(read_above_chance(source, "fold_saliency")["model"])
    if omitted:
        yield Paragraph(
            f"No parcels or maps are shown for {listed(style.model_order(omitted))}: without a "
            "95% interval of the AUC above 0.5, a model supports no anatomical conclusion."
        )
