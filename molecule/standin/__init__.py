"""Small packages under the names of vLLM, torch and Ray, for tests of the build's mechanics alone."""

import hashlib
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

TREE = Path(__file__).with_name("tree")
_SAY_PTXAS = "import os, sys\nprint(*(os.environ[n] for n in sorted(os.environ) if 'PTXAS' in n), file=sys.stderr)"
_TORCH = {"torch/__init__.py": f"from . import version\n{_SAY_PTXAS}\n", "torch/version.py": "cuda = None\n"}
_RAY = {"ray/__init__.py": "def main():\n    pass\n"}


def publish(
    index: Path, name: str, version: str, requires: Sequence[str] = (), files: Mapping[str, str] | None = None
) -> Path:
    """Add a wheel to a package index in a folder."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    headers = [f"Name: {name}", f"Version: {version}", "Provides-Extra: default", "Provides-Extra: cgraph"]
    members = {
        **(files or {f"{module}/__init__.py": ""}),
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *headers, *(f"Requires-Dist: {r}" for r in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **({f"{info}/entry_points.txt": "[console_scripts]\nray = ray:main\n"} if name == "ray" else {}),
    }
    members[f"{info}/RECORD"] = "".join(f"{member},,\n" for member in (*members, f"{info}/RECORD"))
    path = index / name / f"{module}-{version}-py3-none-any.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in members.items():
            wheel.writestr(zipfile.ZipInfo(member), text)
    links = (
        f'<a href="{each.name}#sha256={hashlib.sha256(each.read_bytes()).hexdigest()}">{each.name}</a>\n'
        for each in sorted(path.parent.glob("*.whl"))
    )
    path.with_name("index.html").write_text("".join(links))
    return path


def publish_indexes(folder: Path) -> tuple[Path, Path]:
    """A general index with a newer torch to be tempted by, and a torch index with the one to pin."""
    general, torch = folder / "general", folder / "torch"
    for index in (general, torch):
        for version in ("3.5.0", "3.7.0") if index == general else ("3.5.0",):
            publish(index, "triton", version)
        for version in ("2.28.9", "2.30.7") if index == general else ("2.28.9",):
            publish(index, "nvidia-nccl-cu13", version)
    stack = ["triton==3.5.0", "nvidia-nccl-cu13==2.28.9"]
    publish(torch, "torch", "2.12.0+pinned", stack, _TORCH)
    publish(torch, "torchvision", "0.27.0+pinned", ["torch==2.12.0"])
    for version in ("2.12.0", "2.13.0"):
        publish(general, "torch", version, stack, _TORCH)
    publish(general, "ray", "2.61.0", ['cupy-cuda12x; extra == "cgraph"'], _RAY)
    publish(general, "cupy-cuda12x", "13.0.0")
    publish(general, "wants-newer-torch", "1.0.0", ["torch>=2.13", "triton<3.6"])
    publish(general, "one-more", "1.0.0")
    return general, torch
