"""vLLM's own source for the lab's leader, and the public variables that build it for a CPU and serve gpt2."""

import shutil
from pathlib import Path
from typing import Any

from . import upstream
from .containers import NODE_KEPT, NODE_SOURCES, SOURCES, ulimits
from .host import NODE_CA_BUNDLE, ca_bundle, digest, making, podman, step

# Later releases need triton-cpu, which only GitHub has.
VERSION = "0.32.0"
MODEL = "openai-community/gpt2"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = Path(__file__).parent / "vllm"
_ONEDNN = f"onednn-{digest(FILES / 'onednn.cmake')}"
_FETCH_ONEDNN = """
sed -i 's/^deb /deb-src /' /etc/apt/sources.list
apt-get update
cd /tmp
apt-get source "onednn=$(dpkg-query -W -f '${source:Version}' libdnnl-dev)"
cp -r onednn-*/src onednn-*/include /out
"""


def variables() -> dict[str, Any]:
    return {
        "spark_model": MODEL,
        "vllm_build_repo": f"{NODE_SOURCES}/{upstream.repository_name(VERSION)}",
        "vllm_build_ref": f"v{VERSION}",
        "vllm_build_patches": [str(patch) for patch in sorted(FILES.glob("patches/*.patch"))],
        "vllm_build_torch": "2.13.0",
        "vllm_build_torchvision": "0.28.0",
        "vllm_build_torch_index": "default",
        "vllm_build_exclude": ["triton", "torchcodec", "torchaudio"],
        "vllm_build_packages": ["av", "soundfile"],  # for speech
        "vllm_build_triton": "latest",
        "vllm_build_requirements": ["cmake<4"],
        "vllm_build_apt_packages": ["libnuma-dev", "libdnnl-dev"],
        "vllm_build_env": {
            # On the host, so that only a machine's first lab waits for the compiler.
            "CCACHE_DIR": f"{NODE_KEPT}/ccache",
            "CCACHE_UMASK": "000",
            "CMAKE_BUILD_TYPE": "Release",
            # A unity build reads torch's headers once for eight files.
            "CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DCMAKE_UNITY_BUILD=ON",
            "FETCHCONTENT_SOURCE_DIR_ONEDNN": f"{NODE_SOURCES}/{_ONEDNN}",
        },
        "vllm_serve_args": {"dtype": "float32", "enforce-eager": True},
        "vllm_serve_env": {
            "VLLM_CPU_KVCACHE_SPACE": "1",
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "OMP_NUM_THREADS": "1",
            "TORCHDYNAMO_DISABLE": "1",
        },
    }


def prepare(image: str) -> None:
    """Put the sources where every node sees them."""
    upstream.repository(VERSION)
    if not (SOURCES / _ONEDNN).exists():
        with step("Fetching oneDNN's headers (15 s, once)"), making(SOURCES / _ONEDNN) as draft:
            volumes = (f"--volume={draft}:/out", f"--volume={ca_bundle()}:{NODE_CA_BUNDLE}:ro")
            podman("run", "--rm", "--network=host", *ulimits(), *volumes, image, "sh", "-ec", _FETCH_ONEDNN)
            shutil.copy(FILES / "onednn.cmake", draft / "CMakeLists.txt")
