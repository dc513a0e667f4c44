"""The works that a study may rest on: how to cite them, and their licences and versions."""

import os
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from p2p_models.imaging.registration.ants_environment import ANTSPYX_VERSION

NIIVUE_VERSION = "0.69.0"  # of vendor/niivue.umd.js.gz
FSL_LICENCE = "FSL's licence (no commercial use)"
UNKNOWN = "(version unknown)"


@dataclass(frozen=True)
class Work:
    name: str
    reference: str
    licence: str = ""
    packages: tuple[str, ...] = ()  # that do the work

    @property
    def cited(self) -> str:
        """Such as "Hoopes 2022", from a reference that starts "Hoopes A et al. (2022)"."""
        return f"{self.reference.split()[0]} {self.reference.partition('(')[2][:4]}"


PAPER = Work(
    "Parcel2Progression",
    "Venkatesh M, Madarkar SS and Mopuri KR. Parcel2Progression: an anatomy-aware longitudinal "
    "framework for Alzheimer's disease diagnosis.",
    packages=("torch", "lightning", "scikit-learn"),
)
SNAKEMAKE = Work(
    "Snakemake",
    "Mölder F et al. (2021). Sustainable data analysis with Snakemake. F1000Research 10:33.",
    "MIT",
    ("snakemake",),
)
DCM2NIIX = Work(
    "dcm2niix",
    "Li X et al. (2016). The first step for neuroimaging data analysis: DICOM to NIfTI "
    "conversion. J Neurosci Methods 264:47-56.",
    "BSD",
    ("dcm2niix",),
)
SYNTHSTRIP = Work(
    "SynthStrip",
    "Hoopes A et al. (2022). SynthStrip: skull-stripping for any brain image. NeuroImage "
    "260:119474.",
    "Weights: MIT or CC BY 4.0",
    ("torch",),
)
DEEPBET = Work(
    "deepbet",
    "Fisch L et al. (2024). deepbet: fast brain extraction of T1-weighted MRI using convolutional "
    "neural networks. Comput Biol Med 179:108845.",
    "MIT",
    ("deepbet", "torch"),
)
N4 = Work(
    "N4, in SimpleITK",
    "Tustison NJ et al. (2010). N4ITK: improved N3 bias correction. IEEE Trans Med Imaging "
    "29(6):1310-1320.",
    "Apache 2.0",
    ("simpleitk",),
)
TEMPLATE = Work(
    "MNI152 template, as in FSL",
    "Evans AC et al. (2012). Brain templates and atlases. NeuroImage 62(2):911-922.",
    FSL_LICENCE,
)
SYN = Work(
    "SyN, in ANTs",
    "Avants BB et al. (2008). Symmetric diffeomorphic image registration with cross-correlation: "
    "evaluating automated labeling of elderly and neurodegenerative brain. Med Image Anal "
    "12(1):26-41.",
    "Apache 2.0",
    ("antspyx",),
)
FSL = Work(
    "FSL",
    "Jenkinson M et al. (2012). FSL. NeuroImage 62(2):782-790.",
    FSL_LICENCE,
    ("FSL", "fslpy"),
)
LIFELINES = Work(
    "lifelines",
    "Davidson-Pilon C (2019). lifelines: survival analysis in Python. J Open Source Softw "
    "4(40):1317.",
    "MIT",
    ("lifelines",),
)
MONAI = Work(
    "MONAI",
    "Cardoso MJ et al. (2022). MONAI: an open-source framework for deep learning in healthcare. "
    "arXiv:2211.02701.",
    "Apache 2.0",
    ("monai",),
)
NIIVUE = Work(
    f"NiiVue {NIIVUE_VERSION}, this page's viewer",
    "https://github.com/niivue/niivue",
    "BSD 2-Clause",
)


def installed_version(package: str) -> str:
    if package == "antspyx":  # It is in another environment.
        return ANTSPYX_VERSION
    try:
        if package == "FSL":
            file = Path(os.environ["FSLDIR"], "etc", "fslversion")
            return file.read_text(encoding="utf-8").partition(":")[0].strip()
        return version(package)
    except (PackageNotFoundError, KeyError, OSError):  # as for a program that conda installed
        return UNKNOWN
