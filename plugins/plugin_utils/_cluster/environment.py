"""The environment of a rank, which Ray, vLLM and the NCCL probe all get."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._core.layout import Layout
from ...module_utils._core.proc import SYSTEM_PATH
from ...module_utils._host.gpu import compat_folder

_FIXED = {
    "MAX_JOBS": "2",  # kernels are compiled beside the model, at 3 to 8 GiB a job
    "CUDA_CACHE_MAXSIZE": str(4 << 30),  # the most that the driver takes; past its default of 1 GiB it evicts kernels
    "RAY_memory_monitor_refresh_ms": "0",  # Ray counts GPU memory as RAM, and would kill loading workers
    "RAY_worker_niceness": "0",  # by default a rank yields its core to any other process
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # with statistics off, a head still posts one report
    "PYTHONUNBUFFERED": "1",
    "LANG": "C.UTF-8",
}
# Triton reads the second for a GB10, unless it is too old to have one.
_PTXAS = ("TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH")
# Kept between starts: tuning kernels afresh can take over half an hour. A folder must never move, since its files
# name it. DeepGEMM's cache lies in vLLM's, and those of TileLang, Humming, b12x, TVM-FFI and numba lie in the home.
_CACHES = {
    "VLLM_CACHE_ROOT": "vllm",
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "CUDA_CACHE_PATH": "cuda",
    # These would lie in /tmp, which a boot empties.
    "CUTE_DSL_CACHE_DIR": "cute-dsl",
    "QUACK_CACHE_DIR": "quack",
    "FLASH_ATTENTION_CUTE_DSL_CACHE_DIR": "flash-attention",
}


def profile(cuda_home: str) -> str:
    """Return the CUDA variables for login shells."""
    return (
        "# Managed by dgx_spark.vllm.\n"
        f"export CUDA_HOME={cuda_home}\n"
        'export TRITON_PTXAS_PATH="$CUDA_HOME/bin/ptxas"\n'
        'export TRITON_PTXAS_BLACKWELL_PATH="$CUDA_HOME/bin/ptxas"\n'
        'export PATH="$CUDA_HOME/bin:$PATH"\n'
        'export LD_LIBRARY_PATH="$CUDA_HOME/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n'
    )


def cuda_variables(cuda_home: str) -> dict[str, str]:
    return {
        "CUDA_HOME": cuda_home,
        "PATH": f"{cuda_home}/bin:{SYSTEM_PATH}",
        "LD_LIBRARY_PATH": f"{cuda_home}/lib64",
        **dict.fromkeys(_PTXAS, f"{cuda_home}/bin/ptxas"),
    }


def compat_variables(cuda_home: str, compat: str) -> dict[str, str]:
    """Return what makes a process take this CUDA version's forward-compatibility libraries for the driver's own."""
    return {"LD_LIBRARY_PATH": f"{compat_folder(compat)}:{cuda_home}/lib64"} if compat else {}


def of_rank(layout: Layout, cuda_home: str, venv: str, *layers: Mapping[str, str]) -> dict[str, str]:
    """Return a rank's environment. A later layer overrides an earlier one."""
    cuda = cuda_variables(cuda_home)
    environment = {
        **_FIXED,
        **{name: str(layout.cache / folder) for name, folder in _CACHES.items()},
        "PYTHONPYCACHEPREFIX": str(layout.bytecode),
        "HOME": str(layout.home),
        **cuda,
        "PATH": f"{venv}/bin:{cuda['PATH']}",
    }
    for layer in layers:
        environment.update(layer)
    return environment
