"""The release check, with real kernels and this machine's driver."""

import os
import re
from pathlib import Path
from unittest import mock

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.gpu import compat_folder
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import kernel_check
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.fatbin import FLASH_ATTENTION, MARLIN
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import Order
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._kernels import verdict
from lab_gpu import machine
from lab_gpu.pair import Pair

FORCED = "--attention-backend flash_attn"


def check(pair, fixes=None):
    """What the role would say of the leader, under the environment of its rank."""
    kernels, node = pair.plan["kernels"], pair.leader
    fixes, driver = fixes or kernels["fixes"], kernels["nodes"][node.name]["driver"]
    order = Order(pair.plan["release"]["id"], driver=driver, families=sorted(fixes))
    with mock.patch.dict(os.environ, node.setup.env):
        outcome = kernel_check.check(node.layout, order)
    return verdict.of_check(outcome, driver, fixes)


@pytest.mark.parametrize("version", machine.versions())
def test_the_goal_models_kernels_load(tmp_path, version):
    assert check(Pair(tmp_path, version)).endswith("loads vLLM's kernels: core")


@pytest.fixture
def fix(tmp_path):
    """What the check advises for 0.35.0, forced to FlashAttention 2."""
    if "0.35.0" not in machine.versions() or machine.card()["cuda"] != "13.0":
        pytest.skip("This needs vLLM 0.35.0, and driver 580 to refuse it.")
    pair = Pair(tmp_path / "forced", "0.35.0", vllm_build_version="0.35.0", vllm_serve_args=FORCED)
    assert {finding["id"] for finding in pair.plan["findings"]} == {"ptx-toolchain-newer"}
    with pytest.raises(SparkError, match=r"^\[ptx-toolchain-newer\].*FlashAttention 2.*CUDA error 222") as refusal:
        check(pair)
    print(refusal.value.message)
    assert not list(pair.leader.layout.releases.glob("*/kernels.json"))
    return refusal.value.details["findings"][0]["fix"]


def test_forced_flash_attention_is_stopped_and_triton_mends_it(tmp_path, fix):
    assert "--attention-backend to triton_attn" in fix
    pair = Pair(tmp_path, "0.35.0", vllm_serve_args="--attention-backend triton_attn")
    assert (pair.plan["findings"], check(pair).rpartition(": ")[2]) == ([], "core")


def test_forced_flash_attention_is_stopped_and_the_older_release_mends_it(tmp_path, fix):
    version = re.search(r"remove vllm_build_version .the plan then takes ([\d.]+\d)", fix)[1]
    if version not in machine.versions():
        pytest.skip(f"This needs vLLM {version}.")
    pair = Pair(tmp_path, version, vllm_serve_args=FORCED)
    assert pair.plan["findings"] == []
    assert check(pair, {FLASH_ATTENTION: "", MARLIN: ""}).endswith("FlashAttention 2, Marlin")


def test_forced_flash_attention_is_stopped_and_forward_compatibility_mends_it(tmp_path, fix):
    cuda = re.search(r"spark_cuda_compat=([\d.]+\d)", fix)[1]
    if not Path(compat_folder(cuda)).exists():
        pytest.skip(f"This needs NVIDIA's libraries in {compat_folder(cuda)}.")
    pair = Pair(tmp_path, "0.35.0", vllm_build_version="0.35.0", vllm_serve_args=FORCED, spark_cuda_compat=cuda)
    assert (pair.plan["findings"], check(pair).rpartition(": ")[2]) == ([], "core, FlashAttention 2")
