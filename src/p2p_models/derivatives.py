"""The BIDS names of one scan's derivatives."""

from dataclasses import dataclass
from pathlib import Path

SPACE = "MNI152NLin6Asym"
SCAN = ["subject", "session"]  # The columns that name a scan, in any table.
# The dataset_description.json that BIDS tools look for.
DESCRIPTION = {
    "Name": "Parcel2Progression preprocessing",
    "BIDSVersion": "1.10.0",
    "DatasetType": "derivative",
    "GeneratedBy": [{"Name": "parcel2progression"}],
}


def scan_name(subject: str, session: str) -> str:
    return f"sub-{subject}_ses-{session}"


@dataclass(frozen=True)
class ScanFiles:
    """One scan's files under `root`, a dataset's derivatives folder.

    Each step ends by writing its record, also when the scan failed and there is no image.
    The records are therefore the files that the workflow waits for.
    """

    root: Path
    subject: str
    session: str

    def named(self, suffix: str) -> Path:
        person, visit = f"sub-{self.subject}", f"ses-{self.session}"
        return self.root / person / visit / "anat" / f"{person}_{visit}_{suffix}"

    @property
    def convert_record(self) -> Path:
        return self.named("desc-conformed_T1w.json")

    @property
    def mask(self) -> Path:
        return self.named("desc-brain_mask.nii.gz")

    @property
    def mask_record(self) -> Path:
        return self.named("desc-brain_mask.json")

    @property
    def bias_field(self) -> Path:
        return self.named("desc-log_biasfield.nii.gz")

    @property
    def preprocessed(self) -> Path:
        return self.named(f"space-{SPACE}_desc-preproc_T1w.nii.gz")

    @property
    def record(self) -> Path:
        """The last step's record: the scan's status, reason and QC measures."""
        return self.named(f"space-{SPACE}_desc-preproc_T1w.json")

    @property
    def transform(self) -> Path:
        return self.named(f"from-T1w_to-{SPACE}_mode-image_xfm.nii.gz")

    @property
    def log_jacobian(self) -> Path:
        """The mean log-Jacobian of the transform in each patch, one voxel per patch."""
        return self.named(f"space-{SPACE}_desc-patchwise_logjacobian.nii.gz")

    @property
    def picture(self) -> Path:
        return self.named("desc-qc_T1w.jpg")
