"""What an experiment tells apart: one of the paper's tasks, or two groups that the user names."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from p2p_models.config.base import Settings


def _as_texts(values: Any) -> Any:
    """YAML gives one value without a list, and a code such as 1 as a number."""
    listed = values if isinstance(values, list | tuple) else [values]
    return [str(value) if type(value) in (int, float) else value for value in listed]


Diagnoses = Annotated[tuple[str, ...], BeforeValidator(_as_texts), Field(min_length=1)]


class OwnTask(Settings):
    """Two groups of people, each named by the diagnoses that they have at baseline."""

    negative: Diagnoses  # label 0
    positive: Diagnoses  # label 1


Task = Annotated[
    Annotated[Literal["ad_vs_cn", "smci_vs_pmci", "ftd_vs_cn", "atr_vs_cn"], Tag("name")]
    | Annotated[OwnTask, Tag("groups")],
    Discriminator(lambda task: "groups" if isinstance(task, dict | OwnTask) else "name"),
]

# What a task of baseline groups does with a scan whose diagnosis has left the baseline's group.
ChangedDiagnosis = Literal["exclude", "keep"]

BASELINE_TASKS = {
    "ad_vs_cn": OwnTask(negative=("CN",), positive=("AD",)),
    "ftd_vs_cn": OwnTask(negative=("CN",), positive=("FTD",)),
    "atr_vs_cn": OwnTask(negative=("CN",), positive=("ATR",)),  # the phantom's
}


def class_names(task: Task) -> tuple[str, str]:
    """The names of label 0 and label 1."""
    if task == "smci_vs_pmci":
        return "sMCI", "pMCI"
    groups = BASELINE_TASKS[task] if isinstance(task, str) else task
    return "+".join(groups.negative), "+".join(groups.positive)
