"""The role's own build of `modern` for a GB10. The tests build on each other. WHOLE=1 compiles every kernel."""

import os
import re
from itertools import accumulate
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import versions
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin, make
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import release
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import releases
from lab import observe, upstream, vllm_cuda

VERSION = releases.profiles()["modern"].version
# The goal's matrix product, and the one that 12.1a turns into a trap.
BLOCK_GEMM, OTHER_GEMM = "scaled_mm_blockwise_sm120_fp8.cu", "scaled_mm_sm120_fp8.cu"
FEW = () if os.environ.get("WHOLE") else (BLOCK_GEMM, "layernorm_kernels.cu")


@pytest.fixture(scope="module")
def built(lab):
    lab.write_inventory(vllm_cuda.variables("modern", FEW))
    return lab.play(tags="cuda_env,vllm_build", show=True, timeout=6 * 3600)


@pytest.fixture
def packages(lab, built):
    return lab.leader.path(lab.leader.output(f"realpath {observe.VENV}/lib/*/site-packages"))


def test_it_is_verified_for_the_goal_model(lab, built):
    said = " ".join(built.stdout.split())
    assert re.search(rf"verified cuda 13.0, .* vllm {VERSION}", said)
    assert "loads vLLM's kernels: core, block FP8" in said
    assert "the release imports Qwen3_5MoeForConditionalGeneration" in said
    again = lab.play(tags="vllm_build")
    assert (again.changed, again.results("Import the models")) == ([], {})


def test_it_has_every_package_that_vllm_and_the_recipe_name(packages, tmp_path):
    pairs = (path.stem.split("-") for path in packages.glob("*.dist-info"))
    found = {versions.package_name(name): version for name, version in pairs}
    listed = make._requirements(upstream.source(VERSION, tmp_path) / "requirements/cuda.txt")
    assert {versions.package_name(line) for line in listed} - found.keys() == set()
    wanted = {"torch": "2.12.0", "torchvision": "0.27.0", "torchaudio": "2.11.0", "transformers": "5.5.0"}
    assert {**wanted, "ray": "2.55.1", "nvidia-nccl-cu13": "2.30.7"}.items() <= found.items()


def test_a_ranks_other_code_imports_beside_this_torch(lab, built):
    modules = "vllm.v1.worker.gpu_worker, vllm.v1.executor.ray_executor, vllm.entrypoints.openai.api_server, flashinfer"
    lab.leader.run(f"VLLM_NO_USAGE_STATS=1 {observe.PYTHON} -c 'import {modules}'", user="spark-vllm")


def test_cmake_took_the_toolkit_that_the_inventory_names(lab, built):
    (taken,) = re.findall(r"CUDA toolkit directory: (.*)", lab.leader.output(f"cat {observe.VENV}/../build.log"))
    assert taken == vllm_cuda.variables("modern", FEW)["spark_cuda_home"] != "/usr/local/cuda-13.0"


def test_a_gb10_runs_every_kernel(packages):
    found = list(fatbin.in_release(packages / "vllm"))
    print(f"\n{len(found)} files of kernels")
    assert sum(code.targets.machine_code == ["120f"] for code in found) >= 1
    assert [code.targets for code in found if not (code.targets.is_native(121) or code.targets.isa(121) == "9.0")] == []
    assert [trap for code in found for trap in code.traps(121)] == []


def test_the_hungriest_files_fit_side_by_side_in_what_the_plan_allows(lab, built):
    """A file that ccache has takes next to nothing, so only a first run measures."""
    rows = [line.split() for line in lab.leader.path(vllm_cuda.COMPILE_LOG).read_text().splitlines()]
    peaks = sorted(((int(peak), int(seconds), Path(name).name) for name, seconds, peak in rows), reverse=True)
    print(f"\n{len(peaks)} files took {sum(seconds for _, seconds, _ in peaks) / 60:.0f} minutes. The hungriest:")
    print(*(f"{peak / release.GIB:.1f} GiB, {seconds} s: {name}" for peak, seconds, name in peaks[:5]), sep="\n")
    assert BLOCK_GEMM in {name for _, _, name in peaks}
    for jobs, together in enumerate(accumulate(peak for peak, _, _ in peaks), 1):
        assert together <= release.compile_memory("cuda", jobs)


def test_without_torchvision_the_goal_model_is_refused(lab, packages):
    lab.leader.run(f"rm {observe.VENV}/../models.json")
    hidden = (packages / "torchvision").rename(packages / "hidden")
    try:
        (failure,) = lab.play(tags="vllm_build", ok=False).failures
    finally:
        hidden.rename(packages / "torchvision")
    assert re.search(r"\[model-code-broken\] .* Qwen3_5MoeForConditionalGeneration.*torchvision", failure)


def test_the_recipes_own_architecture_makes_a_trap_which_stops_only_a_model_that_needs_it(lab, built):
    variables = vllm_cuda.variables("modern", [OTHER_GEMM])
    variables["vllm_build_env"]["TORCH_CUDA_ARCH_LIST"] = "12.1a"
    lab.write_inventory(variables)
    before = lab.leader.output(f"realpath {observe.VENV}")
    per_channel = {"hf-overrides": {"quantization_config": {"weight_block_size": []}}}
    (failure,) = lab.play(tags="vllm_build", variables={"vllm_serve_args": per_channel}, ok=False).failures
    assert re.search(r"\[sm121-kernel-gap\] The release's FP8 and FP4 kernels.*\nRemove TORCH_CUDA_ARCH_LIST", failure)
    assert lab.leader.output(f"realpath {observe.VENV}") == before
    lab.play(tags="vllm_build")
    assert lab.leader.output(f"realpath {observe.VENV}") != before
