"""The report's blocks for one product's folder, without the rest of a study."""

from dataclasses import replace
from importlib import import_module
from io import BytesIO

from p2p_models.config.catalogue import PARCEL_MODELS
from p2p_models.report.blocks import Exhibit, Figure
from tests.report import made_up


def list_blocks(product, folder, derivatives, format="table", auc_ci_low=0.7):
    """The section's blocks, where every model's AUC interval starts at `auc_ci_low`."""
    scratch = folder.with_name(f"{folder.name}-study")
    dataset = made_up.dataset(scratch, "d", 4, visits=1, format=format)
    experiment = made_up.experiment(scratch, "e", dataset, skills=dict.fromkeys(PARCEL_MODELS, 1))
    metrics = experiment.metrics.assign(ci_low=auc_ci_low)
    experiment = replace(experiment, products={product: folder}, metrics=metrics)
    study = made_up.study([replace(dataset, derivatives=derivatives)], [experiment])
    return list(import_module(f"p2p_models.report.sections.{product}").blocks(study))


def drawn(*arguments, **options):
    """The section's exhibits by kind, once each figure has been rendered."""
    blocks = list_blocks(*arguments, **options)
    exhibits = {block.name.split(".")[0]: block for block in blocks if isinstance(block, Exhibit)}
    for exhibit in exhibits.values():
        if isinstance(exhibit, Figure):
            exhibit.drawing.savefig(BytesIO(), format="svg")
    return exhibits
