"""Which parcels the predictions rest on, and how far to trust that (the paper's 5 and D)."""

from collections.abc import Iterator

from p2p_models.report.blocks import Block, Paragraph
from p2p_models.report.content import StudyResults
from p2p_models.report.explanations import cohort, people, phantom, selection, trust
from p2p_models.report.source import sources

MEANING = (
    "A gate is the weight that a model gives a parcel when it pools them. Saliency is a parcel's "
    "signed contribution to the margin, the log-odds of the second class, against a reference: the "
    "mean embedding of the training scans of the first class. Each subject is explained by the "
    "fold's model that never saw them. Parcels that share patches see the same tissue, so a "
    "neighbour can take a region's credit. All this describes the model, not the disease."
)
OF_BRAINS = (
    selection.describe_omitted_models,
    trust.faithfulness,
    cohort.blocks,
    trust.agreement,
    people.blocks,
)
# Its parcels are altered at random, so it has no cohort map, and no ranking to agree on.
OF_PHANTOMS = (phantom.blocks, trust.faithfulness)


def blocks(study: StudyResults) -> Iterator[Block]:
    if explained := sources(study, "explain"):
        yield Paragraph(MEANING)
    for source in explained:
        yield source.heading
        for part in OF_PHANTOMS if source.dataset.phantom else OF_BRAINS:
            yield from part(source)
