"""T1 selection, shared by DICOM directories, BIDS and the cohort readers."""
