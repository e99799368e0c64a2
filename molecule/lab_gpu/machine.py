"""This machine's GPU, and the vLLM releases and the models that run on it."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import gpu
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import packages
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.uv import Uv
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import goal
from lab.host import CACHE, TOOLS, LabError, digest, making, run, step
from lab.vllm_cpu import CHAT_MODEL

CUDA_HOME = os.environ.get("CUDA_HOME", "/usr/local/cuda")
MODERN = release_recipe(parse({"vllm_build_profile": "modern"}))
_CHAT_FILES = ("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_SMALL_MODEL = Path(__file__).with_name("small_model.py")
_SMALL_EMBEDDER = Path(__file__).with_name("small_embedder.py")


def card() -> dict[str, Any]:
    """The first GPU, as a node reports it. What the tests lack is refused by name."""
    wanted = {
        "an NVIDIA driver, with nvidia-smi on PATH": shutil.which("nvidia-smi"),
        f"a CUDA 13 toolkit in {CUDA_HOME}, or where CUDA_HOME says": gpu.read_nvcc(CUDA_HOME).startswith("13."),
        "root, for namespaces": os.geteuid() == 0,
        "iproute2, util-linux and g++": all(map(shutil.which, ("ip", "unshare", "nsenter", "g++"))),
    }
    if absent := [what for what, present in wanted.items() if not present]:
        raise LabError(f"make test-gpu needs {'; '.join(absent)}.")
    row = run("nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader").stdout
    return dict(codec.encode(gpu.parse_gpu(row.splitlines()[0], run("nvidia-smi").stdout)))


def card_bytes() -> int:
    return int(_query("gpu=memory.total")[0][0]) << 20


def card_bytes_by_process() -> dict[int, int]:
    return {int(pid): int(mib) << 20 for pid, mib in _query("compute-apps=pid,used_memory") if mib.isdigit()}


def _query(fields: str) -> list[list[str]]:
    rows = run("nvidia-smi", "--id=0", f"--query-{fields}", "--format=csv,noheader,nounits").stdout
    return [row.split(", ") for row in rows.splitlines()]


def given() -> dict[str, Path | None]:
    """Return what the variable VLLM lists, by version: locked releases, and virtual environments that are there."""
    found: dict[str, Path | None] = {}
    for name in os.environ.get("VLLM", "").split():
        if record := next(Path(name).glob("lib/python3*/site-packages/vllm-*.dist-info"), None):
            found[record.stem.removeprefix("vllm-")] = Path(name).absolute()
        elif name in [wheel.version for wheel in catalog.locked()]:
            found[name] = None
        else:
            raise LabError(f"VLLM names {name}, which is neither a locked version nor a virtual environment with vLLM.")
    return found


def versions() -> list[str]:
    return [version for version in given() if version != MODERN.version] or [catalog.default().version]


def venv(version: str) -> Path:
    """The given one, or else one with the lock's versions. Its hashes hold only on Arm."""
    if there := given().get(version):
        return there
    pins = [
        f"{pin.name}=={pin.version}" for pin in packages.parse_lock(catalog.lock(version)).values()
    ] or _like_modern()
    path = CACHE / f"vllm-{version}-{digest(*pins)}"
    if not path.exists():
        with step(f"Installing vLLM {version} (8 GB, once)"), making(path) as draft:
            run(TOOLS / "uv", "venv", "--relocatable", "--allow-existing", "--python", "3.12", draft)
            run(TOOLS / "uv", "pip", "install", "--no-deps", "--python", draft / "bin/python", *pins)
    return path


def _like_modern() -> list[str]:
    """Return the packages of `modern`, with vLLM's own wheel and its torch for CUDA 12 in place of the compile."""
    with tempfile.TemporaryDirectory() as folder:
        uv = Uv(TOOLS / "uv", Path(folder), ("--python-version", "3.12"))
        found = packages.resolve_release(uv, MODERN, [f"vllm=={MODERN.version}"], [], "")
    wanted = {**{name: package.version for name, package in found.items()}, "nvidia-nccl-cu12": MODERN.nccl}
    return [f"{name}=={version}" for name, version in wanted.items()]


def _python() -> Path:
    """Return a Python with torch and transformers."""
    return venv(next(iter(given()), catalog.default().version)) / "bin/python"


def small_model(layers: int = 4, experts: int = 32) -> Path:
    config = json.dumps(goal.MODELS["qwen3.5-122b"]["config"])
    path = CACHE / f"small-model-{layers}-{experts}-{digest(_SMALL_MODEL, goal.MODELS_FILE)}"
    if not path.exists():
        with step(f"Writing the small model with {layers} layers (once)"), making(path) as draft:
            run(_python(), _SMALL_MODEL, draft, str(layers), str(experts), stdin=config)
    return path


def chat_model() -> Path:
    """A real one, from the Hub."""
    path = CACHE / "chat-model"
    if not path.exists():
        with step(f"Downloading {CHAT_MODEL} (once)"), making(path) as draft:
            for name in _CHAT_FILES:
                run(TOOLS / "hf", "download", CHAT_MODEL, name, "--local-dir", draft)
            shutil.rmtree(draft / ".cache")
    return path


def small_embedder() -> Path:
    path = CACHE / f"small-embedder-{digest(_SMALL_EMBEDDER)}"
    if not path.exists():
        with step("Writing the small embedding model (once)"), making(path) as draft:
            run(_python(), _SMALL_EMBEDDER, draft)
    return path
