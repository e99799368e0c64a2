"""Compiled kernels outlive restarts, upgrades and rollbacks."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import packages, store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import gdn_kernels
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.gdn_kernels import KeptKernels, WorkerExtension
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import goal
from lab.later import later_runtime

BASE = "FLASHINFER_WORKSPACE_BASE"
FOLDERS = {
    "VLLM_CACHE_ROOT": "vllm",
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    BASE: "flashinfer",
    "CUDA_CACHE_PATH": "cuda",
    "CUTE_DSL_CACHE_DIR": "cute-dsl",
    "QUACK_CACHE_DIR": "quack",
    "FLASH_ATTENTION_CUTE_DSL_CACHE_DIR": "flash-attention",
}


def ranks(**settings):
    return goal.ranks(goal.plan(goal.sparks(), **settings))


def test_every_rank_has_each_cache_on_the_disk_and_where_it_has_always_been():
    for rank in ranks():
        env = rank.environment
        assert {name: env[name] for name in FOLDERS} == {
            name: f"/var/lib/spark-vllm/cache/{folder}" for name, folder in FOLDERS.items()
        }
        assert (env["HOME"], env["CUDA_CACHE_MAXSIZE"]) == ("/var/lib/spark-vllm/home", "4294967296")


def test_an_upgrade_and_a_new_address_change_only_what_is_in_no_key():
    old = ranks()[0]
    with later_runtime():
        new = replace(ranks()[0], address="169.254.7.9", leader="169.254.7.9")
    assert (old.setup.id != new.setup.id, old.vllm()) == (True, new.vllm())
    changed = dict(old.vllm_environment.items() ^ new.vllm_environment.items())
    assert changed.keys() == {"PYTHONPATH", "RAY_ADDRESS", "VLLM_HOST_IP"}


def test_no_variable_is_added_that_would_change_every_owners_compile_key():
    """vLLM hashes each of its own variables, but for a list of exceptions."""
    ours = {name: value for name, value in ranks()[0].vllm_environment.items() if name.startswith("VLLM_")}
    for ignored in ("VLLM_CACHE_ROOT", "VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS", "VLLM_HOST_IP", "VLLM_NO_USAGE_STATS"):
        del ours[ignored]
    assert ours.pop("VLLM_MEDIA_URL_ALLOW_REDIRECTS") == "0"  # an exception too
    assert ours == {"VLLM_ENGINE_READY_TIMEOUT_S": "86400", "VLLM_USE_DEEP_GEMM": "0", "VLLM_HAS_FLASHINFER_CUBIN": "1"}


@pytest.fixture
def release(tmp_path):
    """Installs one, and gives its leader."""
    first = ranks(spark_install_dir=str(tmp_path / "opt"), spark_data_dir=str(tmp_path / "data"))[0]

    def install(name, flashinfer="0.7.2.post1"):
        venv = first.deployment.layout.releases / name / "venv"
        (venv / f"lib/python3.12/site-packages/flashinfer_python-{flashinfer}.dist-info").mkdir(parents=True)
        return replace(first, setup=replace(first.setup, release=name, venv=str(venv)))

    return install


def build(rank, flashinfer="0.7.2.post1"):
    path = Path(rank.environment[BASE], ".cache/flashinfer", flashinfer, "121a/cached_ops/sampling/build.ninja")
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"{rank.setup.venv}/lib/python3.12/site-packages/flashinfer/data/csrc/sampling.cu"
    path.write_text(f"build {path.parent}/sampling.cuda.o: cuda_compile {source}\n")
    return path


def test_two_releases_with_one_flashinfer_each_keep_their_builds_and_share_what_was_tuned(release):
    old, new = release("0.33.0-0000000a"), release("0.33.0-0000000b")
    layout, common = old.deployment.layout, old.setup.env[BASE]
    first, second = build(old), build(new)
    assert (first != second, old.environment[BASE]) == (True, common)
    assert (build(old), build(new)) == (first, second)
    assert new.vllm_environment["FLASHINFER_AUTOTUNE_CACHE_DIR"] == f"{common}/.cache/flashinfer/autotune"

    assert store.prune(layout, 0, [new.setup.release]) == ([old.setup.release], [])
    assert (second.exists(), build(new)) == (True, second)
    assert release("0.33.0-0000000c").environment[BASE] == common


def test_another_flashinfer_and_an_owners_folder_are_left_where_they_are(release):
    build(release("0.33.0-0000000a"))
    later, owners = release("0.35.0-0000000b", "0.7.6.post1"), release("0.33.0-0000000c")
    assert later.environment[BASE] == later.setup.env[BASE]
    assert replace(owners, setup=replace(owners.setup, env={BASE: "/srv/mine"})).environment[BASE] == "/srv/mine"


def test_the_workers_get_the_extension_with_the_flashinfer_that_it_was_written_for(locked_wheel):
    version = locked_wheel.version
    wanted = packages.parse_lock(catalog.lock(version))["flashinfer-python"].version == gdn_kernels.FLASHINFER
    for rank in ranks(vllm_build_version=version, vllm_serve_env={"PYTHONPATH": "/srv/mine"}):
        assert (rank.vllm()[3:5] == ["--worker-extension-cls", gdn_kernels.EXTENSION]) == wanted
        assert rank.vllm_environment["PYTHONPATH"] == f"/srv/mine:{rank.runtime}"
        assert rank.environment["PYTHONPATH"].endswith(rank.runtime) == wanted


@pytest.mark.parametrize("value", [None, 0, False])
def test_the_owner_can_turn_the_extension_off(value):
    assert gdn_kernels.EXTENSION not in ranks(vllm_serve_env={gdn_kernels.VARIABLE: value})[0].vllm()


@pytest.fixture
def disk(tmp_path):
    """Stands where FlashInfer's cache would. A kernel comes back from it as `disk.load` makes it."""
    disk = SimpleNamespace(stored={}, load=lambda kernel: lambda value: f"loaded {kernel(value)}")

    def spec(name, compile_kernel):
        return SimpleNamespace(
            module_dir=tmp_path,
            try_load=lambda: disk.load(disk.stored[name]) if name in disk.stored else None,
            compile_and_persist=lambda: disk.stored.update({name: compile_kernel()}),
        )

    disk.start = lambda: KeptKernels(spec)
    return disk


def test_a_first_start_runs_what_it_has_compiled_and_the_next_one_loads_it(disk):
    first = disk.start()
    assert first.get(("prefill", "sm_121a")) is None
    first["prefill", "sm_121a"] = str.upper
    assert first.get(("prefill", "sm_121a")) is str.upper
    second = disk.start()
    assert [second.get(("prefill", "sm_121a"))(word) for word in "ab"] == ["loaded A", "loaded B"]
    assert second.get(("prefill", "sm_90a")) is None


def test_a_kernel_from_disk_that_does_not_run_ends_all_loading(disk, tmp_path, capsys):
    first = disk.start()
    first["one"], first["two"] = str.upper, str.lower
    disk.load = lambda _: int
    second = disk.start()
    assert second.get("two")
    with pytest.raises(ValueError, match="invalid literal"):
        second.get("one")("a")
    assert [start.get(key) for start in (second, disk.start()) for key in ("one", "two")] == [None] * 4
    assert f"To try again, remove {tmp_path}" in capsys.readouterr().out


def test_a_disk_that_fails_costs_only_the_compile(capsys):
    def fail(*_):
        raise OSError("No space left on device")

    kernels = KeptKernels(fail)
    assert kernels.get("one") is None
    kernels["one"] = str.upper
    assert kernels.get("one") is str.upper
    assert capsys.readouterr().out.count("No space left on device") == 2


@pytest.mark.parametrize(
    ("config", "flashinfer", "said"),
    [
        ({}, None, ""),
        ({"linear_key_head_dim": 128}, None, "spark: GDN kernels are not kept: ModuleNotFoundError"),
        ({"linear_key_head_dim": 128}, SimpleNamespace(__version__="0.8"), "spark: GDN kernels are left to FlashInfer"),
    ],
)
def test_the_extension_leaves_other_models_and_releases_alone(monkeypatch, capsys, config, flashinfer, said):
    monkeypatch.setitem(sys.modules, "flashinfer", flashinfer)
    model = SimpleNamespace(hf_text_config=SimpleNamespace(**config))
    WorkerExtension.init_worker_extension(SimpleNamespace(vllm_config=SimpleNamespace(model_config=model)))
    assert capsys.readouterr().out[: len(said) or None] == said
