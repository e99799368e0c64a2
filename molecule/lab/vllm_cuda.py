"""The public variables with which a lab node compiles a profile for a GB10, and what stands in for GitHub there."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import releases

from . import toolkit, upstream
from .containers import NODE_KEPT, NODE_SOURCES, SOURCES
from .host import digest, making, run, step
from .node import Node

FILES = Path(__file__).parent / "cuda"
DRIVER = Path(__file__).parent / "driver"
COMPILE_LOG = "/var/tmp/compiled.log"
# vLLM pins 4.2.1, which only GitHub has.
_CUTLASS = "nvidia-cutlass==4.2.0.0"
# vLLM asks these which kernels it has.
_CALLED_AT_IMPORT = ("scaled_mm_entry.cu",)


def on_node(path: Path) -> str:
    return f"{NODE_SOURCES}/{path.relative_to(SOURCES)}"


@contextmanager
def driver(node: Node, cuda_home: str) -> Iterator[None]:
    """Inside the block, a node has the stand-ins for a GB10's driver. They are built from this toolkit's header."""
    shutil.copytree(DRIVER, node.path("/srv/driver"), dirs_exist_ok=True)
    node.run(f"/srv/driver/install {cuda_home}")
    try:
        yield
    finally:
        node.run("rm /usr/bin/nvidia-smi /usr/lib/*/libcuda.so* /usr/lib/*/libnvidia-ml.so.1 && ldconfig")


def variables(profile: str, only_kernels: Sequence[str]) -> dict[str, Any]:
    """Return what builds a profile without GitHub and PyTorch's index. `only_kernels` narrows the CUDA files."""
    version = releases.profiles()[profile].version
    repository, parts = upstream.repository(version), on_node(_parts(version))
    launchers = [f"-DCMAKE_{language}_COMPILER_LAUNCHER={parts}/compile" for language in ("CUDA", "CXX")]
    launchers += [f"-DCMAKE_CXX_LINKER_LAUNCHER={parts}/link"] if only_kernels else []
    return {
        "spark_accelerator": "cuda",
        # The node's own toolkit, which is nvcc alone, stays where CMake would look first.
        "spark_cuda_home": on_node(toolkit.ensure()),
        "vllm_build_profile": profile,
        "vllm_build_repo": on_node(repository),
        "vllm_build_torch_index": "default",
        "vllm_build_jobs": 2 if only_kernels else 0,  # the plan allows for hungry files that are left out
        "vllm_build_env": {
            "CCACHE_DIR": f"{NODE_KEPT}/ccache-cuda",
            "CCACHE_UMASK": "000",
            "CMAKE_ARGS": " ".join(launchers),
            "COMPILE_LOG": COMPILE_LOG,
            "ONLY_KERNELS": " ".join([*only_kernels, *_CALLED_AT_IMPORT] if only_kernels else []),
            "VLLM_CUTLASS_SRC_DIR": on_node(_cutlass()),
            "TRITON_KERNELS_SRC_DIR": f"{parts}/triton-kernels",
            "FLASH_MLA_SRC_DIR": f"{parts}/flash-mla",
            "QUTLASS_SRC_DIR": f"{NODE_SOURCES}/qutlass-{version}",
            "VLLM_FLASH_ATTN_SRC_DIR": f"{parts}/flash-attention",
        },
    }


def _cutlass() -> Path:
    folder = SOURCES / f"cutlass-{digest(_CUTLASS, FILES / 'cutlass')}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch, making(folder) as draft:
            _extract(upstream.download(_CUTLASS, Path(scratch)), "cutlass_library/source/", draft)
            shutil.copy(FILES / "cutlass/CMakeLists.txt", draft)
            run("chmod", "-R", "a+rX", draft)
    return folder


def _parts(version: str) -> Path:
    """Return a folder with the other projects that CMake would clone: their Python from vLLM's wheel, and no kernel."""
    folder = SOURCES / f"vllm-{version}-parts-{digest(FILES)}"
    if folder.exists():
        return folder
    with (
        step(f"Taking what vLLM {version} would clone from its wheel (30 s, once)"),
        tempfile.TemporaryDirectory() as scratch,
        making(folder) as draft,
    ):
        shutil.copytree(FILES, draft, dirs_exist_ok=True)
        wheel = upstream.download(f"vllm=={version}", Path(scratch))
        _extract(wheel, "vllm/third_party/triton_kernels/", draft / "triton-kernels")
        _extract(wheel, "vllm/third_party/flashmla/", draft / "flash-mla/flash_mla")
        _extract(wheel, "vllm/vllm_flash_attn/", draft / "flash-attention/vllm_flash_attn", r"(?!cute/).*\.py")
        listing = run("git", "-C", upstream.repository(version), "show", "HEAD:cmake/external_projects/qutlass.cmake")
        for name in re.findall(r"qutlass_SOURCE_DIR}/(\S+\.c(?:u|pp))$", listing.stdout, re.MULTILINE):
            (empty := SOURCES / f"qutlass-{version}" / name).parent.mkdir(parents=True, exist_ok=True)
            empty.touch()
        run("chmod", "-R", "a+rX", draft, SOURCES / f"qutlass-{version}")
    return folder


def _extract(wheel: Path, prefix: str, target: Path, names: str = ".*[^/]") -> None:
    """Unpack the files below a folder of a wheel, as far as their names match."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if re.fullmatch(re.escape(prefix) + names, member.filename):
                member.filename = member.filename.removeprefix(prefix)
                archive.extract(member, target)
