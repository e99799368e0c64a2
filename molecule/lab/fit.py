"""fit.yml as an owner runs it, and the models to ask it about."""

import json
from pathlib import Path

from . import checkout
from .goal import MODELS
from .host import ROOT, TOOLS, run


def stand_in(parent: Path, name: str) -> Path:
    """A known model's config, one sparse file of its weights' size, and an index if it has MTP weights."""
    known = MODELS[name]
    folder: Path = parent / known["id"].rpartition("/")[2]
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(known["config"]))
    with (folder / "model.safetensors").open("wb") as weights:
        weights.truncate(int(known["gigabytes"] * 1e9))
    if mtp := known.get("mtp"):
        tensors = [f"{module}.weight" for modules in mtp.values() for module in modules]
        tensors += [f"{module}.weight_scale_inv" for module in mtp["block_fp8"]]
        index = {"weight_map": dict.fromkeys(tensors, "model.safetensors")}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def from_clone(playbook: str = "fit", tools: Path = TOOLS) -> list[str | Path]:
    return ["env", f"ANSIBLE_CONFIG={ROOT}/ansible.cfg", tools / "ansible-playbook", ROOT / f"{playbook}.yml"]


def install(folder: Path, tools: Path = TOOLS, source: str | Path = "") -> Path:
    """Install the collection in this folder, by default from the tarball of `make dist`."""
    source = source or checkout.tarball(checkout.clone(folder / "clone"))
    galaxy: list[str | Path] = [*_only(folder), tools / "ansible-galaxy"]
    run(*galaxy, "collection", "install", "--offline", "-p", folder, source, cwd=folder)
    return folder


def from_installed(folder: Path, playbook: str = "fit", tools: Path = TOOLS) -> list[str | Path]:
    return [*_only(folder), tools / "ansible-playbook", f"dgx_spark.vllm.{playbook}"]


def _only(folder: Path) -> list[str]:
    """The tests have the clone's collection on PYTHONPATH, where Ansible would find it too."""
    return ["env", "-u", "PYTHONPATH", f"ANSIBLE_COLLECTIONS_PATH={folder}"]
