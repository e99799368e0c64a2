"""What the services pass, against each release's own caches. VLLM lists virtual environments that are there."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import gdn_kernels
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import goal
from lab.host import TOOLS, run
from lab.later import later_runtime
from lab_gpu import machine

HERE = Path(__file__).parent
TINY = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "max_position_embeddings": 512}


@pytest.fixture(scope="module", params=[wheel.version for wheel in catalog.locked()])
def release(request, tmp_path_factory):
    """A version, its Python, and a folder for the node's data."""
    version, folder = request.param, tmp_path_factory.mktemp("caches")
    try:
        if not (venv := machine.given().get(version)):
            run(TOOLS / "uv", "venv", venv := folder / "venv")
            run(TOOLS / "uv", "pip", "install", "--python", venv / "bin/python", f"vllm=={version}")
        yield version, venv / "bin/python", folder
    finally:
        shutil.rmtree(folder)


def leader(release, **settings):
    version, _, folder = release
    places = {"spark_install_dir": str(folder / "opt"), "spark_data_dir": str(folder / "data")}
    rank = goal.ranks(goal.plan(goal.sparks(), vllm_build_version=version, **places, **settings))[0]
    Path(rank.runtime).parent.mkdir(parents=True, exist_ok=True)
    Path(rank.runtime).write_bytes(runtime.archive())
    return rank


def under(env, release, script, *arguments):
    _, python, folder = release
    variables = (f"{name}={value}" for name, value in env.items())
    return run("env", "-i", *variables, python, HERE / script, *arguments, cwd=folder).stdout


def ask_key(release, rank, *flags):
    """The goal model's own flags need a GPU, so a small model takes their place."""
    model = release[2] / "model"
    model.mkdir(exist_ok=True)
    (model / "config.json").write_text(json.dumps(TINY))
    arguments = [str(model), "--skip-tokenizer-init", "--tensor-parallel-size", "2", *flags]
    rank = replace(rank, setup=replace(rank.setup, arguments=arguments))
    return json.loads(under(rank.vllm_environment, release, "real_cache_key.py", *rank.vllm()[1:]).splitlines()[-1])


def test_the_compile_key_outlives_an_upgrade_and_new_addresses(release):
    old = leader(release, spark_executor="native", vllm_serve_env={gdn_kernels.VARIABLE: None})
    with later_runtime():
        new = leader(release, spark_executor="native", vllm_serve_backend_port=28100, vllm_serve_cluster_port=29600)
    new = replace(new, address="169.254.7.9", leader="169.254.7.9")
    assert old.runtime != new.runtime
    before = ask_key(release, old)
    after = ask_key(release, new, "--served-model-name", "other", "--kv-cache-memory-bytes", "2G")
    assert before["key"] == after["key"]
    assert after["extension"] == (gdn_kernels.EXTENSION if release[0] == "0.33.0" else "")

    owners = ask_key(release, new, "--max-model-len", "256", "--worker_extension_cls=mine.Own")
    assert (owners["key"] != after["key"], owners["extension"]) == (True, "mine.Own")


def test_a_gb10s_gdn_kernel_is_compiled_once(release):
    """By the extension where the plan has it, and else by FlashInfer itself."""
    gb10 = {"CUTE_DSL_ARCH": "sm_121a", "FLASHINFER_CUDA_ARCH_LIST": "12.1a"}

    def stored_after_asking():
        rank = leader(release)
        extension = [gdn_kernels.EXTENSION] if gdn_kernels.EXTENSION in rank.vllm() else []
        said = under({**rank.environment, **gb10}, release, "real_gdn_kernels.py", *extension)
        return said.split()[-1], {path: path.stat().st_mtime_ns for path in rank.deployment.layout.cache.rglob("*.o")}

    how, stored = stored_after_asking()
    assert (how, len(stored)) == ("compiled", 1)
    with later_runtime():
        assert stored_after_asking() == ("loaded", stored)
