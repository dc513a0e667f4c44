"""Whether the explanations are faithful to the models, and whether the folds agree on them."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd

from p2p_models.analysis.cautions import listed
from p2p_models.analysis.saliency import RANDOM, RANDOMISED_WEIGHTS, TOP
from p2p_models.config.catalogue import main_model
from p2p_models.report import style
from p2p_models.report.blocks import Block, Cautions, number
from p2p_models.report.estimates import NOT_ESTIMABLE, by_model, spread_out, with_interval
from p2p_models.report.explanations.selection import read_above_chance
from p2p_models.report.source import Source

RANKINGS = {
    "saliency": {"color": style.VERMILION, "marker": "o", "label": "highest saliency"},
    "gate": {"color": style.BLUE, "marker": "s", "label": "highest gate"},
    RANDOMISED_WEIGHTS: {"color": style.BLACK, "marker": "v", "label": "randomised weights"},
    RANDOM: {"color": style.GREY, "marker": "^", "label": "random parcels"},
}
CRITERIA = {
    "separation": "Class separation",
    f"gain_over_{RANDOM}": "Gain, less random parcels'",
    f"gain_over_{RANDOMISED_WEIGHTS}": "Gain, less randomised weights'",
}
SHOWN_PARCELS = 12


def faithfulness(source: Source) -> Iterator[Block]:
    table, criteria = (
        by_model(source.read(name)) for name in ("faithfulness", "faithfulness_test")
    )
    passed = criteria.groupby("model", sort=False)["passed"].all()
    if not passed.all():
        failed = listed(passed.index[~passed])
        yield Cautions([f"The saliency of {failed} does not pass the faithfulness test."])
    labels = {
        "Model": map(style.model_label, criteria["model"]),
        "Test": criteria["model"].map(passed.map({True: "passed", False: "not passed"})),
    }
    yield source.table(
        "faithfulness-test",
        "The faithfulness test, in log-odds, on a sample of test subjects. Class separation is "
        "what all parcels add to the mean margin of {1}, less what they add to that of {0}. The "
        "gain is what a scan's most salient parcels add alone, with the rest set to the reference. "
        "It is compared with that of random parcels, and of those that are salient under "
        "randomised weights. "
        "All three 95% intervals must lie above 0.".format(*source.experiment.classes),
        criteria,
        spread_out(
            criteria,
            labels,
            criteria["criterion"].map(CRITERIA),
            lambda row: with_interval(row, "+.2f"),
        ),
        n_labels=2,
    )
    yield source.figure(
        "faithfulness",
        "The same gain for each number of parcels, with 95% intervals. The test takes its mean.",
        table,
        _draw_gains(table[table["measure"] == "gain"]),
    )


def _draw_gains(gains: pd.DataFrame) -> matplotlib.figure.Figure:
    models = gains.groupby("model", sort=False)
    figure, axes = style.panels(models.ngroups, models.ngroups, 2.3, sharey=True)
    for (model, own), ax in zip(models, axes, strict=True):
        keys = []
        for ranking, look in RANKINGS.items():
            line = own[own["ranking"] == ranking]
            band = line["restored"], line["ci_low"], line["ci_high"]
            ax.fill_between(*band, color=look["color"], alpha=0.15, linewidth=0)
            keys += ax.plot(line["restored"], line["mean"], markersize=4, **look)
        ax.set(title=style.model_label(model), xlabel="Parcels restored", xticks=line["restored"])
    axes[0].set_ylabel("Gain in separation (log-odds)")
    style.legend(figure, keys)
    return figure


def agreement(source: Source) -> Iterator[Block]:
    means, pairs = (read_above_chance(source, name) for name in ("fold_saliency", "fold_agreement"))
    if means.empty:
        return
    model = main_model(means["model"])
    yield source.figure(
        "fold-saliency",
        f"Each fold's class difference in saliency for the leading parcels of "
        f"{style.model_label(model)}. The bar is the mean of the folds. Trust a parcel only as far "
        "as they agree.",
        means,
        _draw_folds(means[means["model"] == model]),
    )
    if pairs.empty:
        return
    shown = [
        {
            "Model": style.model_label(model),
            "Ranked by": measure,
            "Spearman's ρ": _with_range(own["spearman"], ".2f"),
            f"Top {TOP} in common": _with_range(own["top_shared"], ".0%"),
            "By chance": number(own["chance_top_shared"].iloc[0], ".0%"),
        }
        for (model, measure), own in by_model(pairs).groupby(["model", "measure"], sort=False)
    ]
    caption = "How alike two folds rank the parcels: the mean over pairs of folds, and the range."
    yield source.table("fold-agreement", caption, pairs, pd.DataFrame(shown), n_labels=2)


def _with_range(values: pd.Series, spec: str) -> str:
    mean, low, high = (number(value, spec) for value in values.agg(["mean", "min", "max"]))
    return f"{mean} ({low} to {high})" if values.notna().any() else NOT_ESTIMABLE


def _draw_folds(means: pd.DataFrame) -> matplotlib.figure.Figure:
    by_fold = means.pivot(index="parcel", columns="fold", values="saliency")
    leading = by_fold.mean(axis=1).nlargest(SHOWN_PARCELS)
    figure, (ax,) = style.panels(1, 1, 0.2 * len(leading) + 0.3)
    places = range(len(leading))
    ax.barh(places, leading, color=style.SKY, alpha=0.5)
    ax.plot(by_fold.loc[leading.index].to_numpy(), places, "o", color=style.BLACK, markersize=3.5)
    ax.set_yticks(places, map(style.short, leading.index))
    ax.set(xlabel="Difference in saliency (log-odds)", ylim=(len(leading) - 0.5, -0.5))
    return figure
