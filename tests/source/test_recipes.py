"""What a build for a Spark would take and make, as far as that shows in seconds. CI runs these."""

import re
import sys
from functools import cache
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import versions
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin, make
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.packages import (
    Pin,
    parse_lock,
    resolve_build_tools,
    resolve_release,
    resolve_torch,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.uv import Uv
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import toolkit, upstream
from lab.host import TOOLS, run

NEWEST = catalog.default().version
# As CUTLASS launches a kernel, with a body of a few kilobytes.
KERNELS = """
#include <cstdio>
#include <utility>
#define CUTLASS_DEVICE __device__ __forceinline__
struct Body {
  CUTLASS_DEVICE void operator()(float *values) {
#pragma unroll
    for (int i = 1; i < 200; i++) values[i] *= values[i - 1];
  }
};
namespace cutlass {
template <typename Kernel> __global__ void device_kernel(float *values) { Kernel()(values); }
}
"""


def recipe_of(**variables):
    return release_recipe(parse({f"vllm_build_{name}": value for name, value in variables.items()}))


@pytest.fixture(scope="module")
def tree_of(tmp_path_factory):
    return cache(lambda version: upstream.source(version, tmp_path_factory.mktemp("sdist")))


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    return Uv(TOOLS / "uv", tmp_path_factory.mktemp("uv"), catalog.LOCK_TARGET)


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        # On the default index, torch 2.9.1 for Arm is a CPU build, without the Triton and NCCL of its CUDA build.
        (
            {"profile": "legacy", "packages": ["nvidia-nccl-cu13<2.28", "triton==3.5.1"]},
            {"torch": "2.9.1", "torchvision": "0.24.1", "torchaudio": "2.9.1", "triton": "3.5.1"},
        ),
        ({"profile": "legacy", "nccl": "2.30.7", "triton": "3.6.0"}, {"torchvision": "0.24.1", "triton": "3.6.0"}),
        (
            {"profile": "modern"},
            {"torch": "2.12.0", "torchvision": "0.27.0", "torchaudio": "2.11.0", "transformers": "5.5.0"},
        ),
        ({"ref": f"v{NEWEST}", "nccl": "2.30.7"}, {}),
    ],
    ids=["legacy", "legacy with a newer Triton", "modern", "an owner's ref"],
)
def test_a_source_build_resolves_for_a_spark_with_all_that_vllm_lists(uv, tree_of, tmp_path, settings, wanted):
    """torch is taken from the default index here, since PyTorch's own may be out of reach."""
    recipe = recipe_of(torch_index="default", **settings)
    run("cp", "--recursive", *tree_of(recipe.version).glob("[pru][yes]*"), tmp_path)  # the lists, and what edits them
    listed = {versions.package_name(line) for line in make._requirements(tmp_path / "requirements/cuda.txt")}
    family = resolve_torch(uv, recipe, make.declared_torch(tmp_path, "cuda"))
    torch = [f"{name}=={package.version}" for name, package in family.items()]
    assert "cmake" in resolve_build_tools(uv, recipe, make.build_requirements(tmp_path, "cuda"), torch)

    make.release_torch(tmp_path, Path(sys.executable))
    packages = resolve_release(uv, recipe, [f"-r {tmp_path}/requirements/cuda.txt"], torch, catalog.LOCK_PLATFORM)
    found = {name: package.version for name, package in packages.items()}
    assert listed - found.keys() == set()
    assert {**wanted, "ray": recipe.ray, "nvidia-nccl-cu13": "2.30.7"}.items() <= found.items()
    assert [name for name, package in packages.items() if "cuda12" in name or not package.wheels] == []


@pytest.mark.parametrize("wheel", catalog.locked(), ids=lambda wheel: wheel.version)
def test_the_index_has_each_locked_wheel_for_arm(uv, wheel):
    recipe = recipe_of(version=wheel.version)
    packages = resolve_release(uv, recipe, [f"vllm=={recipe.version}"], [], catalog.LOCK_PLATFORM)
    found = {name: Pin(name, each.version, each.wheels[0].sha256) for name, each in packages.items()}
    assert found == parse_lock(recipe.lock)
    assert [
        name for name, each in packages.items() if not re.search(r"(aarch64|-any)\.whl$", each.wheels[0].name)
    ] == []


def gemm_targets(tree, arch_list, folder):
    """Return what vLLM's own CMake code makes of an architecture list for a GB10's matrix products, as nvcc's names."""
    text = (tree / "CMakeLists.txt").read_text()
    supported = re.search(r'GREATER_EQUAL 13\.0\)[^"]*set\(CUDA_SUPPORTED_ARCHS "([^"]*)"', text)[1]
    for_gemms = re.search(r'(?:SCALED_MM_ARCHS "|SM120_ARCHS\s[^)]*13\.0: )(12\.\d\w?)', text)[1]
    (folder / "ask.cmake").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        include({tree}/cmake/utils.cmake)
        cuda_archs_loose_intersection(ARCHS "{supported}" "{arch_list.replace(" ", ";")}")
        cuda_archs_loose_intersection(ARCHS "{for_gemms}" "${{ARCHS}}")
        message("${{ARCHS}}")
    """)
    return run("cmake", "-P", folder / "ask.cmake").stderr.strip().replace(".", "").split(";")


def traps(tree, arch_list, folder):
    """Compile a kernel behind each guard that vLLM's have for this GPU, and return what the release's check finds."""
    (header,) = tree.glob("csrc/**/cutlass_extensions/common.hpp")
    guards = dict(re.findall(r"struct (enable_sm120\w+)( : Kernel \{.*?\n\};)", header.read_text(), re.DOTALL))
    used = {name for path in tree.glob("csrc/**/c3x/*.cuh") for name in guards if f"{name}<" in path.read_text()}
    assert used
    lines = [f"template <typename Kernel> struct {name}{guards[name]}" for name in used]
    lines += [f"template __global__ void cutlass::device_kernel<{name}<Body>>(float *);" for name in used]
    (folder / "guards.cu").write_text("\n".join([KERNELS, *lines]))
    gencodes = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in gemm_targets(tree, arch_list, folder)]
    nvcc = toolkit.ensure(toolkit.COMPILER) / "bin/nvcc"
    run(nvcc, *gencodes, "--compress-mode=size", "--expt-relaxed-constexpr", "-c", "guards.cu", cwd=folder)
    (code,) = fatbin.read((folder / "guards.o").read_bytes())
    assert code.targets.is_native(121)
    return code.traps(121)


def test_the_check_finds_the_trap_that_the_recipes_own_architecture_makes(tree_of, tmp_path):
    assert traps(tree_of("0.19.0"), "12.1a", tmp_path) == {fatbin.OTHER_GEMM}


@pytest.mark.parametrize("version", ["0.16.0", "0.17.0", "0.19.0", "0.20.0", "0.21.0", NEWEST])
def test_the_planned_architectures_make_none(tree_of, tmp_path, version):
    arch_list = recipe_of(ref=f"v{version}").build_env["TORCH_CUDA_ARCH_LIST"]
    assert traps(tree_of(version), arch_list, tmp_path) == set()
