"""A dataset's rows in one task. They are hashed once, however many experiments use them."""

from functools import cache, cached_property

import pandas as pd

from p2p_models.cohorts.censoring import compute_censoring_weights, select_scored
from p2p_models.cohorts.labels import eligible_scans, select_histories, task_scans
from p2p_models.config.tasks import ChangedDiagnosis, Task
from p2p_models.errors import stop_on
from p2p_models.plan.dataset import DatasetPlan
from p2p_models.plan.job import Job


class TaskPlan:
    """Each `Job` here holds `rows`, and stands for them in other jobs' digests."""

    def __init__(
        self,
        dataset: DatasetPlan,
        task: Task,
        horizon_months: float | None,
        changed_diagnosis: ChangedDiagnosis,
    ) -> None:
        self._dataset, self._task, self._horizon_months = dataset, task, horizon_months
        stop_on(dataset.cohort.missing)
        self._scans = task_scans(dataset.cohort, task, horizon_months, changed_diagnosis)
        self.histories = select_histories(self._scans)
        self.labels = select_scored(self.histories).reset_index(drop=True)

    @cached_property
    def labelled(self) -> Job:
        return Job(None, rows=self.histories)

    @cached_property
    def eligible(self) -> Job:
        return Job(None, rows=eligible_scans(self._dataset.cohort, self._task))

    @cached_property
    def folds(self) -> list[Job]:
        """The `histories`, each with its subject's role in the fold."""
        roles = self._dataset.folds.pivot(index="subject", columns="fold", values="role")
        return [Job(None, rows=self._get_fold_rows(roles[fold])) for fold in roles]

    def _get_fold_rows(self, roles: pd.Series) -> pd.DataFrame:
        scans = self._scans
        if self._horizon_months is not None:
            # What is trained on is weighted without the test subjects' outcomes.
            is_test = scans["subject"].map(roles) == "test"
            weights = compute_censoring_weights(scans[~is_test], self._horizon_months)
            scans = scans.assign(weight=scans["weight"].where(is_test, weights))
        rows = select_histories(scans)
        return rows.assign(role=rows["subject"].map(roles))


task_plan = cache(TaskPlan)
