"""Each locked release on an emulated Spark, as far as it goes without a GPU. VLLM lists other versions."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin, packages
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.recipe import ModelHints, ReleaseOrder
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import gdn_kernels
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import backends
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import ROOT
from lab.host import CACHE
from lab_arm import system
from lab_arm.node import Node

HERE = Path(__file__).parent
VERSIONS = os.environ.get("VLLM", "").split() or [wheel.version for wheel in catalog.locked()]
# What FlashInfer would ask the GPU.
GB10 = {"CUTE_DSL_ARCH": "sm_121a", "FLASHINFER_CUDA_ARCH_LIST": "12.1a"}


@pytest.fixture(scope="module", params=VERSIONS)
def node(request):
    root = CACHE / f"arm-node-{request.param}"  # on the disk of the files that it links to
    shutil.rmtree(root, ignore_errors=True)
    try:
        node = Node(root, request.param)
        node.receive_wheels()
        node.installed = node.job("_releases.install", ReleaseOrder(node.release.id, accelerator="cuda"))
        yield node
    finally:
        shutil.rmtree(root, ignore_errors=True)


def last_line(done):
    return done.stdout.splitlines()[-1]


def targets(library):
    return {target for code in fatbin.read(library.read_bytes()) for target in code.targets.machine_code}


def compilers_bytes(node):
    """Return the resident memory of the cross compiler's processes in that node."""
    pages = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{node.root.name}/cross/" in str((process / "exe").readlink()):
                pages += int((process / "statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def test_it_installs_and_passes_its_verification(node):
    pins, found = packages.parse_lock(catalog.lock(node.release.vllm_version)), node.installed.versions
    assert node.installed.findings == []
    assert [found["vllm"], found["nccl"]] == [pins[name].version for name in ("vllm", "nvidia-nccl-cu13")]
    assert (found["cuda"], found["python"][:5]) == ("13.0", "3.12.")
    assert found["ray"] in system.enter(node.root, f"{node.release.venv}/bin/ray", "--version").stdout


def test_the_toolkit_compiles_and_no_kernel_for_a_gb10_is_a_trap(node):
    families = [*node.plan.kernels.fixes, fatbin.BLOCK_GEMM, fatbin.OTHER_GEMM]
    order = ReleaseOrder(node.release.id, capability=121, families=families, toolkit=system.CUDA_HOME)
    outcome = node.job("_releases.kernel_check", order)
    assert (outcome.traps, outcome.refused, outcome.skipped_because) == ([], {}, "")


def test_the_goal_model_imports_with_its_mtp_layer(node):
    (goal,) = node.plan.unimported[node.plan.leader]
    models = {goal.architecture: goal.hints, "Qwen3_5MoeMTP": ModelHints("qwen3_5_mtp"), "Nothing": ModelHints("none")}
    outcome = node.job("_releases.model_check", ReleaseOrder(node.release.id, models=models))
    assert (outcome.refused, outcome.skipped_because) == ({"Nothing": "unknown"}, "")


def test_vllms_parser_takes_the_goals_command_line(node):
    given = (json.dumps(codec.encode(each)) for each in (node.layout, node.rank.setup))
    assert last_line(node.python(HERE / "argument_check.py", *given)) == "accepted"


def test_triton_compiles_for_a_gb10_with_the_toolkits_ptxas(node):
    kernel = json.loads(last_line(node.python(ROOT / "molecule/lab/triton_for_gb10.py")))
    assert (kernel["target"], kernel["version"]) == ("sm_121a", "9.0")


def test_flashinfer_builds_its_sampler_for_a_gb10_and_loads_it(node):
    library = last_line(node.python(HERE / "sampler.py", env={**GB10, "FLASHINFER_NVCC": system.CROSS_NVCC}))
    assert targets(node.path(library)) == {"121a"}


def test_flashinfer_builds_the_goals_attention_for_a_gb10_with_no_network_and_in_the_planned_memory(node):
    began, peak = time.monotonic(), 0
    with ThreadPoolExecutor(1) as pool:
        build = pool.submit(node.python, HERE / "attention.py", env={**GB10, "FLASHINFER_NVCC": system.CROSS_NVCC})
        while wait([build], timeout=0.2).not_done:
            peak = max(peak, compilers_bytes(node))
    build.result()
    print(f"\n{node.release.vllm_version}: {time.monotonic() - began:.0f} s, compilers' peak {peak / 2**30:.2f} GiB")
    built = node.path(node.layout.cache).glob("flashinfer/**/cached_ops/*/*.so")
    kernels = sorted((path.name.partition("_")[0], *targets(path)) for path in built if path.stem != "sampling")
    assert kernels == [("batch", "121a"), *[("xqa", "121a")] * 3]
    assert 2**28 < peak < backends.FLASHINFER_COMPILE_BYTES


def test_flashinfer_compiles_the_goals_prefill_kernel_for_a_gb10(node):
    extension = [gdn_kernels.EXTENSION] if gdn_kernels.EXTENSION in node.rank.vllm() else []
    said = node.python(ROOT / "tests/upstream/real_gdn_kernels.py", *extension, env=GB10)
    assert last_line(said) == "compiled"
