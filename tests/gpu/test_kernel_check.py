"""What a run checks before a start, with real kernels and this machine's driver and toolkit."""

import os
import re
import time
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from unittest import mock

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.gpu import compat_folder
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import start
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import kernel_check, model_check
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import (
    ModelHints,
    ReleaseJobResult,
    ReleaseOrder,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine.kernels import of_check
from lab_gpu import machine
from lab_gpu.pair import Modern, Pair

FORCED = "--attention-backend flash_attn"


def check(pair):
    """What the role would say of the leader, under the environment of its rank."""
    kernels, node = pair.plan["kernels"], pair.leader
    fixes, (driver, capability) = kernels["fixes"], itemgetter("driver", "capability")(kernels["nodes"][node.name])
    order = ReleaseOrder(
        node.setup.release, driver=driver, capability=capability, families=sorted(fixes), toolkit=machine.CUDA_HOME
    )
    with mock.patch.dict(os.environ, {"LD_LIBRARY_PATH": node.setup.env["LD_LIBRARY_PATH"]}):
        outcome = kernel_check.check(node.layout, order)
    return of_check(outcome, driver, fixes)


@pytest.mark.parametrize(("kind", "loaded"), [(Pair, "core"), (Modern, "core, block FP8")], ids=["default", "modern"])
def test_the_toolkit_compiles_and_the_goal_models_kernels_load_and_its_code_imports(tmp_path, version, kind, loaded):
    pair = kind(tmp_path, version)
    assert check(pair).endswith(f"loads vLLM's kernels: {loaded}")
    (model,) = pair.plan["unimported"][pair.leader.name]
    order = ReleaseOrder(pair.leader.setup.release, models={model["architecture"]: ModelHints(**model["hints"])})
    began = time.monotonic()
    assert model_check.check(pair.leader.layout, order) == ReleaseJobResult()
    print(f"\nthe import of {model['architecture']} took {time.monotonic() - began:.0f} s")


@pytest.fixture
def forced(tmp_path, version):
    return lambda **more: Pair(
        tmp_path / str(len(more)), version, vllm_build_version=version, vllm_serve_args=FORCED, **more
    )


def test_forced_flash_attention_loads_or_is_stopped_as_the_plan_foresees(forced):
    if not (pair := forced()).plan["findings"]:
        assert check(pair).endswith("core, FlashAttention 2")
        return
    assert {finding["id"] for finding in pair.plan["findings"]} == {"ptx-toolchain-newer"}
    with pytest.raises(SparkError, match=r"^\[ptx-toolchain-newer\].*FlashAttention 2.*CUDA error 222") as refusal:
        check(pair)
    assert "--attention-backend to triton_attn" in refusal.value.message
    assert not list(pair.leader.layout.releases.glob("*/kernels.json"))


def test_forward_compatibility_mends_that(forced):
    if not (findings := forced().plan["findings"]):
        pytest.skip("This driver needs no such libraries for this release.")
    cuda = re.search(r"spark_cuda_compat=([\d.]+\d)", findings[0]["fix"])[1]
    if not Path(compat_folder(cuda)).exists():
        pytest.skip(f"This needs NVIDIA's libraries in {compat_folder(cuda)}.")
    pair = forced(spark_cuda_compat=cuda)
    assert (pair.plan["findings"], check(pair).rpartition(": ")[2]) == ([], "core, FlashAttention 2")


def test_vllms_parser_is_asked_beside_a_gpu(tmp_path, version):
    leader = Pair(tmp_path, version).leader
    typo = [*leader.setup.arguments, "--max-num-seq5", "8"]
    setup = replace(leader.setup, venv=str(machine.venv(version)), arguments=typo)
    with pytest.raises(SparkError, match=r"unrecognized arguments: --max-num-seq5 8"):
        start.check_arguments(Call(leader.layout, ""), start.ProposedSetup("default", setup))
