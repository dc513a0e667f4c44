import json
import subprocess
import sys

import numpy as np

from p2p_models.jobs import COST

JOB = """
import sys
from p2p_models.jobs import running
with running(sys.argv[1]):
    b"x" * 100_000_000
"""


def test_a_job_logs_its_own_peak_memory_and_not_its_parents(tmp_path):
    held = np.ones(400_000_000, np.uint8)
    subprocess.run([sys.executable, "-c", JOB, tmp_path / "log"], check=True)
    cost = json.loads((tmp_path / "log").read_text().removeprefix(COST))
    assert 100 < cost["peak_mb"] < 150 < held.nbytes / 1e6
