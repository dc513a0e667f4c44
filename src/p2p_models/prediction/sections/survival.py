"""The chance of staying free of AD dementia, if the bundle has Cox models."""

from collections.abc import Iterator

import matplotlib.figure
import numpy as np
import pandas as pd

from p2p_models.analysis.prognosis import GRACE_MONTHS
from p2p_models.prediction.case import Case
from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, Figure, Paragraph, counted


def blocks(case: Case) -> Iterator[Block]:
    if not case.manifest.cox_model:
        return
    if (curve := case.tables.get("survival")) is None:
        yield Paragraph(
            "There is no curve, as the latest diagnosis is not MCI."
            if case.person.past_mci
            else "There is no curve: too few training people converted to fit a Cox model."
        )
        return
    landmark, folds = curve[["landmark", "folds"]].iloc[0]
    span = case.person.history["months"].iloc[-1]
    if span > landmark + 3 * GRACE_MONTHS:
        longer = f"This history spans {span:.0f} months, and a Cox model behind the curve was "
        yield Cautions([f"{longer}fitted on histories of at most {landmark} months."])
    yield Figure(
        "survival",
        "The probability that someone with MCI at the latest usable scan is still free of AD "
        f"dementia, from Cox models on {case.manifest.cox_model}'s summary of the history. The "
        f"line is the mean of {counted(folds, 'fold')} and the band their range. It ends where "
        "the training follow-up does.",
        curve,
        case.warning,
        _draw(curve),
    )


def _draw(curve: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, (ax,) = style.panels(1, 1, 2.1)
    months = curve["months"]
    band = curve["survival_min"], curve["survival_max"]
    ax.fill_between(months, *band, step="post", color=style.BLUE, alpha=0.2, linewidth=0)
    ax.step(months, curve["survival"], where="post", color=style.BLUE, clip_on=False)
    ax.set(
        xlabel=f"Months after session {curve['session'].iloc[0]}",
        ylabel="Free of AD dementia",
        ylim=(0, 1),
    )
    ax.set(xticks=np.arange(0, months.max() + 1, 6), xlim=(0, max(months.max(), 1)))
    ax.grid(axis="y")
    return figure
