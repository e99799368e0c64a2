"""The role's own build of `legacy`. Its torch for CUDA 13 is only on PyTorch's index, so that for CUDA 12 stands in."""

import json
import re
import shlex
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin, probe_models
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.environment import cuda_variables
from lab import ROOT, vllm_cuda

VENV = "/var/tmp/venv"


@pytest.fixture(scope="module")
def variables():
    return vllm_cuda.variables("legacy", ["scaled_mm_sm120_fp8.cu"])


@pytest.fixture(scope="module")
def refused(lab, variables):
    lab.write_inventory(variables)
    return lab.play(tags="cuda_env,vllm_build", show=True, ok=False)


@pytest.fixture(scope="module")
def python(lab, refused, variables):
    """Runs a script with the release's packages, which a failed verification has left as wheels."""
    sync = f"pip sync --no-cache --offline --no-index --find-links . --python {VENV} requirements.txt"
    lab.leader.run(f"cd /opt/spark-vllm/releases/*/wheels && ./uv venv --python python3 {VENV} && ./uv {sync}")
    env = [f"{name}={value}" for name, value in cuda_variables(variables["spark_cuda_home"]).items()]

    def run(script, *arguments):
        lab.leader.write(f"/var/tmp/{script.name}", script.read_text())
        return lab.leader.output(shlex.join(["env", *env, f"{VENV}/bin/python", f"/var/tmp/{script.name}", *arguments]))

    return run


def test_it_compiles_and_installs_and_only_the_stand_in_fails_its_verification(refused):
    (failure,) = refused.failures
    assert re.findall(r"^\[([\w-]+)\] (.*)", failure, re.MULTILINE) == [
        ("wrong-cuda-wheel", "torch 2.9.1 is for CUDA 12.8.")
    ]


def test_its_kernel_is_no_trap_on_a_gb10(lab, python):
    found = fatbin.in_release(next(lab.leader.path(VENV).glob("lib/*/site-packages/vllm")))
    assert sorted((code.targets.machine_code, code.traps(121)) for code in found) == [
        (["120"], set()),
        (["120f"], set()),
    ]


def test_its_triton_compiles_for_a_gb10_with_what_its_torch_reads_of_a_kernel(python):
    kernel = json.loads(python(ROOT / "molecule/lab/triton_for_gb10.py"))
    assert (kernel["triton"], kernel["target"], "cluster_dims" in kernel["metadata"]) == ("3.5.1", "sm_121a", True)


def test_it_imports_qwens_vision_model_and_does_not_know_the_goal(lab, python):
    types = {"Qwen3VLForConditionalGeneration": "qwen3_vl", "Qwen3_5MoeForConditionalGeneration": "qwen3_5_moe"}
    models = {name: {"model_type": kind, "may_be_unknown": False} for name, kind in types.items()}
    python(Path(probe_models.__file__), "/var/tmp/errors.json", json.dumps(models))
    errors = json.loads(lab.leader.output("cat /var/tmp/errors.json"))
    assert errors == {"Qwen3_5MoeForConditionalGeneration": probe_models.UNKNOWN}
