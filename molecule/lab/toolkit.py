"""A whole CUDA 13.0 toolkit, put together from NVIDIA's wheels."""

from pathlib import Path

from .containers import SOURCES
from .host import TOOLS, making, run, step

# That of DGX OS 7.
_REQUIREMENT = "cuda-toolkit[{}]==13.0.2"
COMPILER = "nvcc,nvvm,crt,cccl,cudart,curand"
# What torch's CMake files and headers look for.
WITH_LIBRARIES = f"{COMPILER},culibos,cublas,cufft,cufile,cupti,cusolver,cusparse,nvjitlink,nvrtc,nvtx,profiler"


def ensure(parts: str = WITH_LIBRARIES, machine: str = "x86_64") -> Path:
    """Return the toolkit's folder, which every node sees."""
    home = SOURCES / f"cuda-13.0-{machine}-{'whole' if parts == WITH_LIBRARIES else 'compiler'}"
    if home.exists():
        return home
    with step(f"Fetching the CUDA toolkit for {machine} (1 minute, once)"), making(home) as draft:
        options = ("--no-cache", "--python", TOOLS / "python", "--python-platform", f"{machine}-manylinux_2_39")
        run(TOOLS / "uv", "pip", "install", *options, "--target", draft / "wheels", _REQUIREMENT.format(parts))
        for entry in list((draft / "wheels/nvidia/cu13").iterdir()):
            entry.rename(draft / entry.name)
        # A wheel holds no links.
        (draft / "lib64").symlink_to("lib")
        for library in list(draft.glob("lib/*.so.*")):
            if not (link := library.with_name(f"{library.name.partition('.so.')[0]}.so")).exists():
                link.symlink_to(library.name)
        run("chmod", "-R", "a+rX", draft)
    return home
