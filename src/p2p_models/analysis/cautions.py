"""Plain sentences on what to distrust in an experiment's scores on one dataset."""

from collections.abc import Iterable, Iterator

import pandas as pd

from p2p_models.analysis.bootstrap import MIN_PEOPLE
from p2p_models.config.catalogue import LINEAR

FEW_PEOPLE = 20  # in a class
CHANCE = 0.5
IMAGE_FREE_INPUTS = {
    "schedule": "age and the timing of visits",
    "metadata": "age, sex, scanner and site",
}


def people_per_class(predictions: pd.DataFrame, classes: tuple[str, str]) -> pd.Series:
    """People by class name. One whose label changes over time counts under label 1."""
    labels = predictions.groupby("subject")["label"].max()
    return labels.value_counts().reindex([0, 1], fill_value=0).set_axis(classes)


def score_cautions(
    predictions: pd.DataFrame,
    metrics: pd.DataFrame,
    differences: pd.DataFrame,
    dataset: str,
    classes: tuple[str, str],
) -> Iterator[str]:
    """Only a dataset with enough people for an interval has its models compared."""
    rows = predictions[predictions["dataset"] == dataset]
    yield from _few_people(rows, dataset, classes)
    mean_auc = "dataset == @dataset and aggregation == 'folds' and metric == 'auc'"
    auc = metrics.query(mean_auc).dropna(subset="ci_low").set_index("model")
    guessing = auc.index[auc["ci_low"] <= CHANCE].difference(LINEAR)
    if len(guessing):
        yield f"On “{dataset}”, the AUC is not clearly above chance for {listed(guessing)}."
    yield from _not_worth_it(differences.query(f"{mean_auc} and reference == 'regional'"), dataset)
    for model, inputs in IMAGE_FREE_INPUTS.items():
        if model in auc.index and auc.loc[model, "ci_low"] > CHANCE:
            yield (
                f"On “{dataset}”, {inputs} predict the label with no image "
                f"({model}'s AUC is {auc.loc[model, 'mean']:.3f}). Judge the other models "
                "against that, not against 0.5."
            )


def _few_people(rows: pd.DataFrame, dataset: str, classes: tuple[str, str]) -> Iterator[str]:
    people = people_per_class(rows, classes)
    counts = listed(f"{n} {name}" for name, n in people.items())
    lacking = rows.groupby("fold")["label"].nunique() < 2
    if lacking.all():
        yield f"No fold of “{dataset}” has both classes ({counts}), so it has no AUC."
        return
    if people.min() < MIN_PEOPLE:
        yield (
            f"There are too few test people in “{dataset}” ({counts}) for an interval. "
            "Its scores show only that the models run on it."
        )
    elif people.min() < FEW_PEOPLE:
        yield (
            f"There are very few test people in “{dataset}” ({counts}). Its scores are rough, "
            "and even their intervals may be too narrow."
        )
    if lacking.any():
        yield (
            f"Only {(~lacking).sum()} of {len(lacking)} folds of “{dataset}” have both classes. "
            "AUC and balanced accuracy come from those alone."
        )


def _not_worth_it(gains: pd.DataFrame, dataset: str) -> Iterator[str]:
    unclear = gains[~gains["model"].isin(LINEAR) & (gains["ci_low"] <= 0)]
    for ahead, networks in unclear.groupby(unclear["mean"] > 0):
        verb = f"{'do' if len(networks) > 1 else 'does'} not {'clearly beat' if ahead else 'beat'}"
        details = ", ".join(
            f"{gain.model} {gain.mean:+.3f} ({gain.ci_low:+.3f} to {gain.ci_high:+.3f})"
            for gain in networks.itertuples()
        ).replace("-", "−")
        yield (
            f"On “{dataset}”, {listed(networks['model'])} {verb} regional, a logistic regression "
            f"on the parcels and age. Difference in AUC: {details}."
        )


def listed(items: Iterable[object]) -> str:
    """The items as in a sentence: a, b and c."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
