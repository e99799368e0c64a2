"""The files of an aarch64 node before the collection installs a release: Debian, Python 3.12, CUDA and a driver."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.proc import SYSTEM_PATH
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import system
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from lab import debian, toolkit, vllm_cuda
from lab.host import CACHE, LabError, digest, making, run, step
from lab.image import SUITE

CUDA_HOME = parse({}).host.spark_cuda_home
# Emulated, nvcc would take half an hour for FlashInfer's sampler. These are x86-64 programs that write code for Arm.
CROSS_NVCC = "/cross/cuda/bin/nvcc -ccbin /cross/usr/bin/aarch64-linux-gnu-g++"
_PYTHON = "python=3.12"  # DGX OS 7's, which no Debian has
_NAMESPACES = ("--user", "--map-root-user", "--mount", "--net", "--pid", "--mount-proc", "--kill-child")
# A plain Armv8 core. QEMU's default has pointer authentication and SVE, which are slow to emulate.
_ENV = {"QEMU_CPU": "neoverse-n1", "PATH": SYSTEM_PATH, "HOME": "/root", "LANG": "C.UTF-8"}


def enter(
    root: Path, *argv: str | Path, env: Mapping[str, str] | None = None, stdin: str = "", check: bool = True
) -> subprocess.CompletedProcess[str]:
    """Run a command in this root."""
    qemu = debian.unpacked("qemu", SUITE, "qemu-user") / "usr/bin/qemu-aarch64"
    variables = (f"{name}={value}" for name, value in {**_ENV, **(env or {})}.items())
    script = ("sh", Path(__file__).with_name("enter.sh"), qemu, root)
    words = ("env", f"QEMU_CPU={_ENV['QEMU_CPU']}", "unshare", *_NAMESPACES, *script, "env", "-i", *variables, *argv)
    return run(*words, stdin=stdin, check=check, timeout=3600)


def ensure() -> Path:
    """Return the root, which is made once. Tests work on a copy."""
    wanted = system.packages(parse({}), ["vllm_build"], leader=False, alone=True)
    root = CACHE / f"arm-{digest(Path(__file__), vllm_cuda.DRIVER, *wanted)}"
    if root.exists():
        return root
    if not shutil.which("micromamba"):
        raise LabError(f"make test-arm needs micromamba on PATH, to fetch conda-forge's {_PYTHON} for aarch64.")
    with step("Unpacking an aarch64 system (3 minutes, once)"), making(root) as draft:
        options = ("--arch=arm64", "--variant=extract", "--skip=check/qemu")
        basics = ("base-files", "bash", "coreutils", "dash", "grep", "libc-bin", "mount", "sed", "util-linux")
        run("mmdebstrap", *options, f"--include={','.join([*basics, *wanted])}", SUITE, draft)
        _add_python(draft)
        run("cp", "--archive", "--link", toolkit.ensure(toolkit.COMPILER, "aarch64"), f"{draft}{CUDA_HOME}")
        _add_cross_compiler(draft)
        # What the packages' scripts would have done.
        (draft / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        (draft / "etc/hosts").write_text("127.0.0.1 localhost\n")
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", draft / "etc/ssl/certs")
        for name, program in (("cc", "gcc"), ("c++", "g++")):
            (draft / "usr/bin" / name).symlink_to(program)
        shutil.copytree(vllm_cuda.DRIVER, draft / "srv/driver")
        enter(draft, "/srv/driver/install", CUDA_HOME)
    return root


def _add_python(root: Path) -> None:
    (root / "usr/local").mkdir(exist_ok=True)
    places = ("--prefix", root / "opt/python", "--relocate-prefix", "/opt/python", "--root-prefix", CACHE / "mamba")
    sources = ("--platform=linux-aarch64", "--override-channels", "--channel=conda-forge")
    run("micromamba", "create", "--yes", "--no-pyc", "--always-copy", *places, *sources, _PYTHON)
    (root / "usr/bin/python3").unlink()
    (root / "usr/bin/python3").symlink_to("/opt/python/bin/python3")


def _add_cross_compiler(root: Path) -> None:
    run("cp", "--archive", "--link", debian.unpacked("cross-compiler", SUITE, "g++-aarch64-linux-gnu"), root / "cross")
    run("cp", "--archive", "--link", toolkit.ensure(toolkit.COMPILER), root / "cross/cuda")
    (root / "usr/lib/x86_64-linux-gnu").symlink_to("/cross/usr/lib/x86_64-linux-gnu")
    (root / "lib64").symlink_to("/cross/usr/lib/x86_64-linux-gnu")
