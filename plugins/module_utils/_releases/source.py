"""vLLM's source tree: a private copy at one commit, with the owner's patches."""

from __future__ import annotations

import base64
import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from .._core import proc, versions
from .._core.errors import SparkError
from . import console
from .recipe import TORCH_FAMILY
from .uv import read_toml

_FETCH_FIX = (
    "Check vllm_build_repo and vllm_build_ref. A checkout's files must be readable by the service account, "
    "and an SSH address needs a key in that account's home."
)


def check_out(address: str, ref: str, mirror: Path, tree: Path) -> str:
    """Fetch into our own mirror and lay `ref` out in `tree`. Returns the commit."""
    mirror.mkdir(parents=True, exist_ok=True)
    for lock in mirror.glob("**/*.lock"):  # left by a job that was stopped; only one runs at a time
        lock.unlink()
    proc.run(["git", "init", "--quiet", "--bare", mirror])
    # git reads another user's checkout only if a configuration file allows it.
    allowance = mirror / "allowance"
    allowance.write_text("[include]\npath = ~/.gitconfig\n[safe]\ndirectory = *\n", encoding="utf-8")
    env = {"GIT_CONFIG_GLOBAL": str(allowance), "GIT_TERMINAL_PROMPT": "0", "GIT_DIR": str(mirror)}
    fetch = ["git", "fetch", "--quiet", "--force", "--prune", "--update-shallow", "--", address]
    commit = _commit(mirror, ref) if versions.is_commit(ref) else ""
    if not commit:
        everything = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]
        console.run("fetch vLLM's source", [*fetch, *everything], fix=_FETCH_FIX, env=env)
        commit = "" if ref == "HEAD" else _commit(mirror, ref)
    if not commit:
        console.run(f"fetch {ref}", [*fetch, ref], fix=_FETCH_FIX, env=env)
        commit = _commit(mirror, "FETCH_HEAD")
    console.run(
        f"check out {ref}", ["git", "-C", mirror, "worktree", "add", "-q", "-f", "-f", "--detach", tree, commit]
    )
    return commit


def _commit(mirror: Path, ref: str) -> str:
    asked = ["git", "-C", str(mirror), "rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}"]
    return proc.run(asked, check=False).stdout.strip()


def tagged_version(tree: Path) -> str:
    tags = proc.run(["git", "-C", tree, "tag", "--points-at", "HEAD"]).stdout.split()
    return min(filter(None, map(versions.of_tag, tags)), key=len, default="")


def apply_patches(tree: Path, patches: Sequence[Sequence[str]]) -> None:
    for name, content in patches:
        path = tree.with_name("change.patch")
        path.write_bytes(base64.b64decode(content).removeprefix(codecs.BOM_UTF8))  # git would miss the first line
        console.run(
            f"apply the patch {name}",
            ["git", "apply", "--index", "--whitespace=nowarn", path],
            fix="Make it fit this ref, or take it out of vllm_build_patches.",
            cwd=tree,
        )


def declared_torch(tree: Path, device: str) -> dict[str, str]:
    """Return the versions of the torch family that the tree pins."""
    found: dict[str, str] = {}
    for line in _requirements(tree / "requirements" / f"{device}.txt"):
        match = re.match(r"(\w+)\s*==\s*([\d.]+)", line)
        if match and match[1] in TORCH_FAMILY:
            found.setdefault(match[1], match[2])
    return found


def build_requirements(tree: Path, device: str) -> list[str]:
    """Return what the tree needs to compile, but for torch, wherever this version of vLLM lists it."""
    places = (f"build/{device}.txt", f"{device}-build.txt", "build.txt")
    if listing := next((path for name in places if (path := tree / "requirements" / name).exists()), None):
        lines = _requirements(listing)
    elif (tree / "pyproject.toml").exists():
        lines = read_toml(tree / "pyproject.toml").get("build-system", {}).get("requires", [])
    else:
        raise SparkError("The tree has no build requirements and no pyproject.toml. Is vllm_build_repo really vLLM?")
    return [line for line in lines if versions.package_name(line) not in TORCH_FAMILY]


def release_torch(tree: Path, python: Path) -> None:
    """Have the tree's own script drop its torch pins, so that the wheel does not ask for another torch."""
    for script in (tree / "tools/use_existing_torch.py", tree / "use_existing_torch.py"):
        if script.exists():
            # Without --prefix it drops every line that mentions torch, torchcodec among them.
            narrow = ["--prefix"] if "--prefix" in script.read_text(encoding="utf-8") else []
            console.run("run use_existing_torch.py", [python, script, *narrow], cwd=tree)
            return


def _requirements(path: Path) -> list[str]:
    found = []
    for raw in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
        line = re.sub(r"(^|\s)#.*", "", raw).strip()
        if line.startswith("-r "):
            found += _requirements(path.parent / line[3:].strip())
        elif line and not line.startswith("-"):
            found.append(line)
    return found
