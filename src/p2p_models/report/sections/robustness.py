"""How perturbed scans move the single-scan model's predictions (the paper's Table A3)."""

from collections.abc import Iterator

import matplotlib.figure
import pandas as pd

from p2p_models.analysis.robustness import ORIGINAL
from p2p_models.report import style
from p2p_models.report.blocks import DASH, Block, Paragraph, counted
from p2p_models.report.content import StudyResults
from p2p_models.report.estimates import mark_not_estimable, spread_out, with_interval
from p2p_models.report.source import sources

# Each perturbation's title, and how its level is written.
PERTURBATIONS = {
    ORIGINAL: ("Original", DASH),
    "bias_field": ("Bias field", "{:g}"),
    "contrast": ("Contrast", "gamma {:g}"),
    "gibbs": ("Gibbs ringing", "{:g}"),
    "rotation": ("Rotation", "{:g}°"),
    "translation": ("Translation", "{:g} vox"),
}
# Each measure's title and format.
MEASURES = {
    "auc": ("AUC", ".3f"),
    "auc_change": ("Change in AUC", "+.3f"),
    "probability_change": ("Mean absolute change\nin probability", ".3f"),
    "flipped": ("Predicted class\nchanges", ".0%"),
    "qc_failed": ("Fails QC", ".0%"),
}
NOT_TESTED = (
    "Robustness cannot be tested on this dataset. The model reads each scan's log-Jacobian, and "
    "these scans were generated in MNI space, so there is no native scan to perturb and register "
    "again. Simulate the dataset with input: raw, or train with jacobian: false."
)
NATIVE = "Each was applied to the native scan, which was then preprocessed again."
REGISTERED = (
    "The scans were given in MNI space and are not registered again, so a rotation or translation "
    "is a misregistration."
)


def blocks(study: StudyResults) -> Iterator[Block]:
    for source in sources(study, "robustness"):
        table = source.read("robustness")
        n_scans = (source.read("predictions")["perturbation"] == ORIGINAL).sum()
        yield source.heading
        if table.empty:
            yield Paragraph(NOT_TESTED)
            continue
        method = REGISTERED if source.dataset.settings.input == "mni" else NATIVE
        changed = table[table["perturbation"] != ORIGINAL]
        yield source.figure(
            "robustness",
            f"What each perturbation does to {style.model_label('sa')}, on "
            f"{counted(n_scans, 'test scan')}, with 95% intervals. {method} A model can keep its "
            "AUC while its probabilities shift.",
            changed,
            _draw(changed),
        )
        shown = table[
            (table["perturbation"] != ORIGINAL) | table["measure"].isin(["auc", "qc_failed"])
        ]
        yield source.table(
            "robustness-scores",
            "The same sample. The AUC is the mean over the folds in which it has both classes. A "
            "copy that fails QC is scored too, unless preprocessing gave no image of it.",
            table,
            spread_out(
                shown,
                dict(zip(("Perturbation", "Level"), _names(shown), strict=True)),
                [MEASURES[measure][0] for measure in shown["measure"]],
                lambda row: with_interval(row, MEASURES[row.measure][1]),
            ),
            n_labels=2,
        )


def _names(rows: pd.DataFrame) -> tuple[list[str], list[str]]:
    titles, patterns = zip(*map(PERTURBATIONS.__getitem__, rows["perturbation"]), strict=True)
    return list(titles), list(map(str.format, patterns, rows["level"]))


def _draw(table: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, axes = style.panels(2, 2, 3.0, sharey=True)
    colour = style.model_colour("sa")
    for measure, ax in zip(("auc_change", "probability_change"), axes, strict=True):
        rows = table[table["measure"] == measure]
        ax.hlines(range(len(rows)), rows["ci_low"], rows["ci_high"], color=colour)
        ax.plot(rows["mean"], range(len(rows)), "o", color=colour, markersize=5)
        ax.axvline(0, color=style.GREY, linewidth=0.8)
        ax.set_xlabel(MEASURES[measure][0].replace("\n", " "))
        ax.grid(axis="y")
        if rows["mean"].isna().all():
            mark_not_estimable(ax)
    axes[0].set_yticks(range(len(rows)), map(", ".join, zip(*_names(rows), strict=True)))
    axes[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure
