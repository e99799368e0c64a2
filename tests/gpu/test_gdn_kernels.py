"""The prefill kernels that the services keep on disk, launched on this machine's GPU."""

import os
import subprocess
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from lab_gpu import compiled, machine

VERSION = "0.33.0"


def test_kernels_from_disk_give_what_the_compiled_ones_gave(tmp_path, version):
    if version != VERSION:
        pytest.skip(f"Only vLLM {VERSION} runs with the extension.")
    (archive := tmp_path / "runtime.pyz").write_bytes(runtime.archive())
    env = {**os.environ, "PYTHONPATH": str(archive), "FLASHINFER_WORKSPACE_BASE": str(tmp_path)}
    command = [machine.venv(VERSION) / "bin/python", Path(__file__).with_name("gdn_prefill.py"), tmp_path / "out.pt"]
    first, second = (
        compiled.gdn_kernels(subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout)
        for _ in range(2)
    )
    print(f"GDN kernels compiled and loaded: {first}, and then {second}")
    assert first[0] > 0
    assert (first[1], second) == (0, (0, first[0]))
