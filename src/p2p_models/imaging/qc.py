"""A dataset's QC table, and the checks that stop a study before it trains."""

from collections.abc import Collection

import pandas as pd

from p2p_models.derivatives import ScanFiles, scan_name
from p2p_models.errors import StudyError
from p2p_models.imaging.measures import LIMITS
from p2p_models.imaging.records import Record
from p2p_models.t1.ranking import describe_kind_changes

DROPPED = "dropped in the study file"
KEPT = "kept in the study file"


def qc_table(scans: list[ScanFiles], keep: Collection[str], drop: Collection[str]) -> pd.DataFrame:
    """qc.tsv. `keep` and `drop` name scans as sub-S_ses-T, and overrule the limits."""
    rows, kinds = [], []
    for files in scans:
        name = scan_name(files.subject, files.session)
        record = Record() if name in drop else Record.load(files.record)
        if name in drop:
            record.fail(DROPPED)
        elif name in keep and record.status == "fail":
            if files.preprocessed.exists():
                record.status, record.reason = "pass", f"{KEPT}, despite {record.reason}"
            else:
                record.reason += " (it cannot be kept, as it has no preprocessed image)"
        kinds.append((files.subject, record.kind if record.status == "pass" else None))
        rows.append(
            {
                "subject": files.subject,
                "session": files.session,
                "status": record.status,
                "reason": record.reason or None,
                **record.measures,
                "notes": "; ".join(record.notes) or None,
                "checksum": record.checksum,
            }
        )
    for row, change in zip(rows, describe_kind_changes(kinds), strict=True):
        if change:
            row["notes"] = f"{row['notes']}; {change}"
    columns = ["subject", "session", "status", "reason", *LIMITS, "notes", "checksum"]
    return pd.DataFrame(rows, columns=columns)


def check_qc(qc: pd.DataFrame, dataset: str, max_failed: float) -> None:
    """Stop if two scans are the same image, or too many fail. Dropped scans do not count."""
    judged = qc[qc["reason"].astype(str) != DROPPED]
    scan_counts = judged["checksum"].value_counts()
    if (scan_counts > 1).any():
        copies = judged[judged["checksum"] == scan_counts.idxmax()]
        names = " and ".join(map(scan_name, copies["subject"], copies["session"]))
        relation = "under different people" if copies["subject"].nunique() > 1 else "at two visits"
        raise StudyError(
            f"In dataset '{dataset}', {names} are the same image {relation}. "
            "Correct the data, or name the wrong one under `drop`."
        )
    failed = judged[judged["status"] == "fail"]
    if len(failed) and len(failed) / len(judged) > max_failed:
        causes = failed["reason"].str.partition(":")[0]
        commonest = failed[causes == causes.mode()[0]]
        example = commonest.iloc[0]
        raise StudyError(
            f"In dataset '{dataset}', {len(failed)} of {len(judged)} scans fail QC, more than "
            f"`max_failed` ({max_failed:g}) allows. The commonest reason ({len(commonest)} of "
            f"them) is that of {scan_name(example['subject'], example['session'])}: "
            f"{example['reason']}. See qc.tsv for the others."
        )
