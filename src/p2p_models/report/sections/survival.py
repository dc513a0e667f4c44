"""Time to conversion from each landmark (the paper's Tables A13 to A16, and Figure A7)."""

from collections.abc import Iterator
from typing import Any

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from p2p_models.analysis.prognosis import GRACE_MONTHS, LANDMARKS
from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, Paragraph, number, p_equals, p_value
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import (
    MARKERS,
    NOT_ESTIMABLE,
    by_model,
    mark_not_estimable,
    plot_estimates,
    spread_out,
    with_interval,
)
from p2p_models.report.source import Source, sources

PEOPLE = {
    "at_risk": "At risk",
    "converted": "Convert",
    "censored": "Censored",
    "converted_before": "Left out:\nconverted before",
    "no_follow_up": "Left out:\nno follow-up",
    "no_scan": "Left out:\nno scan yet",
}
SIZES = {
    "high_people": "High risk:\npeople",
    "high_events": "High risk:\nconvert",
    "low_people": "Low risk:\npeople",
    "low_events": "Low risk:\nconvert",
}
GROUPS: dict[str, tuple[str, Any]] = {"low": (style.BLUE, "-"), "high": (style.VERMILION, "--")}
MONTHS = "{} months".format
MAX_SLOPE_INTERVAL = 10  # A wider one comes from risks that are nearly equal.


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "survival"):
        yield source.heading
        yield from _experiment(source)


def _experiment(source: Source) -> Iterator[Block]:
    people, c_index, auc, groups, curves, risks = map(
        source.read, ("people", "c_index", "auc", "groups", "curves", "risks")
    )
    yield Paragraph(
        "At each landmark, a Cox model of each model's summary of the scans so far predicts "
        "conversion from MCI to AD dementia. Every figure is of people whom neither model saw."
    )
    shown = people[list(PEOPLE)].map("{:,}".format).rename(columns=PEOPLE)
    shown.insert(0, "Landmark", people["landmark"].map(MONTHS))
    yield source.table(
        "survival-people",
        f"A landmark counts from a person's first scan, and takes scans up to {GRACE_MONTHS} "
        "months after it. Risk is counted from the later of the landmark and the last scan.",
        people,
        shown,
    )
    if c_index["mean"].isna().all():
        yield Paragraph("Not estimable: too few people convert after any landmark.")
        return
    c_index, auc, groups = map(by_model, (c_index, auc, groups))
    estimated = c_index.dropna(subset="mean")
    if len(partial := estimated[estimated["folds"] < risks["fold"].nunique()]):
        landmarks = ", ".join(map(str, sorted(set(partial["landmark"]))))
        yield Cautions([f"At {landmarks} months, folds with too few conversions are left out."])
    yield source.table(
        "survival-c-index",
        "Harrell's C-index by landmark: the mean over folds, with its 95% interval. Chance is 0.5.",
        c_index,
        spread_out(c_index, _models(c_index), c_index["landmark"].map(MONTHS)),
    )
    yield source.figure(
        "survival",
        "The C-index, and the time-dependent AUC for conversion within each horizon of each "
        "landmark. Bars are 95% intervals, and the dashed line is chance.",
        pd.concat([c_index.assign(metric="c_index"), auc.assign(metric="auc")]),
        _draw_scores(c_index, auc),
    )
    yield source.table(
        "survival-auc",
        "Time-dependent AUC, weighted for censoring: the mean over folds, with its 95% interval.",
        auc,
        spread_out(auc, _landmarks(auc), auc["horizon"].map("Within {} months".format)),
        n_labels=2,
    )
    yield from _build_calibration_blocks(source)
    for model in style.model_order(curves["model"]):
        own = curves[curves["model"] == model]
        yield source.figure(
            "kaplan-meier",
            f"{style.model_label(model)}: Kaplan-Meier curves of the people above and below "
            "their fold's median risk, with 95% bands, the log-rank test and the numbers at risk.",
            own,
            _draw_curves(own, groups[groups["model"] == model].set_index("landmark")["p_value"]),
            model,
        )
    tests = {
        "Ratio of\nconversions": groups["event_ratio"].map(lambda ratio: number(ratio, ".1f")),
        "Log-rank p": groups["p_value"].map(p_value, na_action="ignore").fillna(NOT_ESTIMABLE),
    }
    sizes = {title: groups[column].map("{:,}".format) for column, title in SIZES.items()}
    yield source.table(
        "survival-groups",
        "The two risk groups, with the folds pooled. The test is two-sided: a small p speaks for "
        "a model only if its high-risk group is the one that converts more.",
        groups,
        pd.DataFrame(_landmarks(groups) | sizes | tests),
        n_labels=2,
    )


def _build_calibration_blocks(source: Source) -> Iterator[Block]:
    """At the longest horizon at which any risk was observed."""
    calibration, slopes = source.read("calibration"), by_model(source.read("calibration_slope"))
    horizon = calibration.dropna(subset="observed")["horizon"].max()
    if pd.isna(horizon):
        horizon = calibration["horizon"].min()
    calibration = calibration[calibration["horizon"] == horizon]
    is_overall = calibration["group"] == "all"
    overall = slopes[["model", "landmark"]].merge(calibration[is_overall])
    observed = overall.rename(columns={"observed": "mean"})
    is_informative = slopes["ci_high"] - slopes["ci_low"] <= MAX_SLOPE_INTERVAL
    shown_slopes = slopes.assign(mean=slopes["mean"].where(is_informative))
    columns = {
        "Predicted risk": overall["predicted"].map(lambda risk: number(risk, ".2f")),
        "Observed risk": list(map(with_interval, observed.itertuples())),
        "Calibration slope": list(map(with_interval, shown_slopes.itertuples())),
    }
    yield source.table(
        "survival-calibration",
        "Calibration on test subjects, folds pooled, with 95% intervals: the mean predicted risk "
        f"of conversion within {horizon} months, and the Kaplan-Meier estimate. The slope is "
        "ideally 1: below it risks are too extreme, and above it too alike. Where validation "
        "subjects show no effect, everyone gets nearly one risk and there is no slope.",
        overall.merge(slopes, on=["model", "landmark"], suffixes=("", "_slope")).rename(
            columns={"mean": "slope"}
        ),
        pd.DataFrame(_landmarks(overall) | columns),
        n_labels=2,
    )
    if len(tertiles := calibration[~is_overall].dropna(subset="observed")):
        yield source.figure(
            "survival-calibration-curves",
            f"Observed against predicted risk of conversion within {horizon} months, in tertiles "
            "of the prediction. Bars are 95% intervals, and the diagonal is perfect calibration.",
            tertiles,
            _draw_calibration(tertiles),
        )


def _draw_calibration(tertiles: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, axes = style.panels(len(LANDMARKS), len(LANDMARKS), 2.2, sharey=True)
    models, keys = style.model_order(tertiles["model"]), {}
    for landmark, ax in zip(LANDMARKS, axes, strict=True):
        ax.set(title=f"Landmark {landmark} mo", xlabel="Predicted risk")
        ax.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        landmark_tertiles = tertiles[tertiles["landmark"] == landmark]
        if landmark_tertiles.empty:
            mark_not_estimable(ax)
            continue
        ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6)
        for model, points in landmark_tertiles.groupby("model"):
            predicted, colour = points["predicted"], style.model_colour(str(model))
            ax.vlines(predicted, points["ci_low"], points["ci_high"], color=colour, alpha=0.3)
            (keys[model],) = ax.plot(
                predicted,
                points["observed"],
                color=colour,
                marker=MARKERS[models.index(str(model)) % len(MARKERS)],
                markersize=3.5,
                label=style.model_label(str(model)),
            )
    axes[0].set_ylabel("Observed risk")
    style.legend(figure, [keys[model] for model in models])
    return figure


def _models(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {"Model": table["model"].map(style.model_label)}


def _landmarks(table: pd.DataFrame) -> dict[str, pd.Series]:
    return _models(table) | {"Landmark": table["landmark"].map(MONTHS)}


def _draw_scores(c_index: pd.DataFrame, auc: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, (first, *others) = style.panels(1 + len(LANDMARKS), 3, 2.1, sharey=True)
    models, horizons = style.model_order(c_index["model"]), sorted(set(auc["horizon"]))
    first.set(title="All landmarks", xlabel="Landmark (months)", ylabel="C-index")
    first.set(xticks=LANDMARKS, xlim=(LANDMARKS[0] - 2, LANDMARKS[-1] + 2))
    style.legend(figure, plot_estimates(first, c_index, "landmark", models))
    for landmark, ax in zip(LANDMARKS, others, strict=True):
        ax.set(title=f"Landmark {MONTHS(landmark)}", xlabel="Horizon (months)", ylabel="AUC")
        ax.set(xticks=horizons, xlim=(horizons[0] - 2, horizons[-1] + 2))
        plot_estimates(ax, auc[auc["landmark"] == landmark], "horizon", models)
    return figure


def _draw_curves(curves: pd.DataFrame, p_values: pd.Series) -> matplotlib.figure.Figure:
    figure, axes = style.panels(len(LANDMARKS), len(LANDMARKS), 2.4, sharey=True)
    longest = curves["months"].max()
    ticks = np.arange(0, longest, 12 * np.ceil(longest / 48), dtype=int)
    for landmark, ax in zip(LANDMARKS, axes, strict=True):
        own = curves[curves["landmark"] == landmark]
        ax.set(title=f"Landmark {MONTHS(landmark)}", xlabel="Months after landmark", xticks=ticks)
        ax.set(xlim=(-0.04 * longest, 1.02 * longest), ylim=(0, 1.02))
        if own.empty:
            mark_not_estimable(ax)
            continue
        for row, group in enumerate(GROUPS):
            _draw_group(ax, own[own["group"] == group], group, ticks, row)
        ax.text(0.05, 0.04, p_equals(p_values[landmark]), transform=ax.transAxes)
    axes[0].set_ylabel("Share free of dementia")
    for row, (group, (colour, _)) in enumerate(GROUPS.items()):
        _write_below(axes[0], group, -0.22 * longest, row, color=colour, ha="right")
    keys = [
        Line2D([], [], color=colour, linestyle=dashes, label=f"{group} risk")
        for group, (colour, dashes) in GROUPS.items()
    ]
    style.legend(figure, keys)
    return figure


def _draw_group(ax: Axes, curve: pd.DataFrame, group: str, ticks: np.ndarray, row: int) -> None:
    months, (colour, dashes) = curve["months"], GROUPS[group]
    ax.step(months, curve["survival"], where="post", color=colour, linestyle=dashes)
    band: dict[str, Any] = {"step": "post", "color": colour, "alpha": 0.15, "linewidth": 0}
    ax.fill_between(months, curve["ci_low"], curve["ci_high"], **band)
    remaining = np.append(curve["at_risk"], 0)[months.searchsorted(ticks)]
    for tick, count in zip(ticks, remaining, strict=True):
        _write_below(ax, f"{count:.0f}", tick, row, color=colour, ha="center")


def _write_below(ax: Axes, text: str, x: float, row: int, color: str, ha: str) -> None:
    """In one of the rows of numbers at risk, under the axis's label."""
    ax.annotate(
        text,
        (x, 0),
        (0, -44 - 11 * row),
        xycoords=ax.get_xaxis_transform(),
        textcoords="offset points",
        annotation_clip=False,
        fontsize="small",
        color=color,
        ha=ha,
    )
