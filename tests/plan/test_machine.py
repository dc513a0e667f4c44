import os

import pytest

from p2p_models.plan.machine import gpu_memories_mb


@pytest.mark.parametrize(
    ("visible_devices", "expected"),
    [
        (None, [8000, 16000, 24000]),
        ("2", [24000]),
        ("2, 0", [24000, 8000]),
        ("1,-1,0", [16000]),
        ("GPU-b", [24000]),
        ("GPU-a2,GPU-a1", [16000, 8000]),
        ("MIG-c3", [8000]),
        *((hidden, []) for hidden in ("", "-1", "3", "GPU-a", "NoDevFiles")),
    ],
)
def test_only_visible_gpus_count(tmp_path, monkeypatch, visible_devices, expected):
    driver = tmp_path / "nvidia-smi"
    driver.write_text("#!/bin/sh\nprintf 'GPU-a1, 8000\\nGPU-a2, 16000\\nGPU-b3, 24000\\n'\n")
    driver.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible_devices is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    assert gpu_memories_mb() == expected
