"""Small `table` datasets whose images are short text files: the plan only hashes them."""

import pandas as pd

from p2p_models.config.load import load_study
from p2p_models.plan.study import Plan


def write_table(folder, people=12):
    folder.mkdir(exist_ok=True)
    rows = pd.DataFrame(
        {
            "subject": f"{person:02}",
            "session": f"v{visit}",
            "path": f"{person}-{visit}.nii.gz",
            "age": 60 + person + visit,
            "diagnosis": "AD" if person % 2 else "CN",
        }
        for person in range(people)
        for visit in range(2)
    )
    for path in rows["path"]:
        (folder / path).write_text(f"{folder.name}/{path}")
    rows.to_csv(folder / "scans.csv", index=False)
    return rows


def table_dataset(folder, **settings):
    return {"format": "table", "table": str(folder / "scans.csv"), "folds": 2} | settings


def plan_of(folder, **settings):
    return Plan(load_study({"output": str(folder / "results")} | settings))
