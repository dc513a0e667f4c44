"""Each model's probability visit by visit, and what to distrust in it."""

from collections.abc import Iterator
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd

from p2p_models.prediction.bundle import Manifest
from p2p_models.prediction.card import RESEARCH_ONLY, limits
from p2p_models.prediction.case import Case
from p2p_models.prediction.sections.quality import verdict
from p2p_models.report import style
from p2p_models.report.blocks import DASH, Block, Cautions, Figure, Paragraph, Table, number
from p2p_models.report.estimates import NOT_ESTIMABLE


def blocks(case: Case) -> Iterator[Block]:
    rows = case.tables["predictions"]
    yield Paragraph(RESEARCH_ONLY)
    yield Paragraph(_answer(case))
    yield Cautions([*_doubts(case), *limits(case.manifest, case.predictor.calibration)])
    if case.person.prediction is not None:
        yield Figure(
            "probabilities",
            f"The probability of {case.manifest.outcome} at each visit, from that visit and "
            f"the earlier ones. Points are the mean of the {case.manifest.folds} folds' models "
            "and bars their range, which shows how far they disagree and is no confidence "
            "interval.",
            rows,
            case.warning,
            _draw(rows.dropna(subset="probability"), case.manifest),
        )
    shown = case.person.scans[["session"]].set_axis(["Session"], axis=1)
    shown["Notes"] = [
        "; ".join(filter(None, (verdict(row), row.trained_on and "trained on")))
        for row in case.person.scans.itertuples()
    ]
    shown["Age"] = case.person.scans["age"].map(lambda age: number(age, ".1f"))
    for model in style.model_order(case.manifest.models):
        shown[model] = [_probability(row) for row in rows[rows["model"] == model].itertuples()]
    caption = "Each model's probability, with the range of its folds."
    yield Table("visits", caption, rows, "", shown, n_labels=2)


def _answer(case: Case) -> str:
    if case.person.prediction is None:
        return "No scan of this person passes quality control, so there is no probability."
    latest, manifest, metrics = case.latest, case.manifest, case.predictor.metrics
    model = manifest.main_model
    own = metrics[(metrics["model"] == model) & (metrics["dataset"] == manifest.dataset)]
    auc = own.query("metric == 'auc' and aggregation == 'folds'").iloc[0]
    score = NOT_ESTIMABLE if pd.isna(auc["mean"]) else f"{auc['mean']:.2f}"
    if pd.notna(auc["ci_low"]):
        score += f" (95% interval {auc['ci_low']:.2f} to {auc['ci_high']:.2f})"
    return (
        f"At session {latest.session} (age {latest.age:.1f}), {style.model_label(model)} "
        f"gives {latest.probability:.2f} as the probability of {manifest.outcome}. Its "
        f"folds range from {latest.probability_min:.2f} to {latest.probability_max:.2f}. In "
        f"the experiment “{manifest.experiment}”, its AUC on held-out people was {score}."
    )


def _doubts(case: Case) -> Iterator[str]:
    """Those that are particular to this person."""
    scans, (youngest, oldest) = case.person.scans, case.manifest.ages
    flags = {
        "The bundle was trained on the scan of {}, so this person's probabilities are too "
        "sure, and are no test of it.": scans["trained_on"],
        f"The age at {{}} is outside the training ages, {youngest:g} to {oldest:g} years, so "
        "the models extrapolate.": scans["outside_ages"],
        "The scan of {} fails quality control. It has no probability, and is left out of the "
        "history.": scans["status"] == "fail",
        "The image of {} is also listed as another scan. Check the table.": scans["copy"],
        "The diagnosis at {} is not MCI, so the models do not apply.": scans["other_diagnosis"],
    }
    for sentence, flagged in flags.items():
        if sessions := list(dict.fromkeys(scans["session"][flagged])):
            yield sentence.format(f"session{'s' * (len(sessions) > 1)} {', '.join(sessions)}")
    if case.input != (trained := case.predictor.bundle.input(None)):
        yield (
            f"These scans were given as {case.input} images and the training scans as "
            f"{trained}, so they were not prepared alike."
        )


def _probability(row: Any) -> str:
    if pd.isna(row.probability):
        return DASH
    return f"{row.probability:.2f} ({row.probability_min:.2f}–{row.probability_max:.2f})"


def _draw(rows: pd.DataFrame, manifest: Manifest) -> matplotlib.figure.Figure:
    """A panel for each model."""
    models = style.model_order(rows["model"])
    figure, axes = style.panels(len(models), len(models), 1.9, sharey=True)
    margin = 0.5 + 0.05 * np.ptp(rows["age"])
    for model, ax in zip(models, axes, strict=True):
        own, colour = rows[rows["model"] == model], style.model_colour(model)
        ax.vlines(
            own["age"],
            own["probability_min"],
            own["probability_max"],
            colour,
            alpha=0.35,
            linewidth=5,
            clip_on=False,
        )
        ax.plot(own["age"], own["probability"], "o-", color=colour, clip_on=False)
        ax.set(title=style.model_label(model), xlabel="Age (years)", ylim=(0, 1))
        ax.set_xlim(rows["age"].min() - margin, rows["age"].max() + margin)
        ax.locator_params(axis="x", nbins=5)
        ax.grid(axis="y")
    axes[0].set_ylabel(f"Probability of {style.short(manifest.classes[1], 16)}")
    return figure
