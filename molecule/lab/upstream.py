"""Other projects' files, from the package index: the lab cannot count on reaching GitHub."""

import json
import tempfile
from pathlib import Path

from .checkout import GIT
from .containers import SOURCES
from .host import TOOLS, making, run, step


def download(requirement: str, folder: Path, *options: str) -> Path:
    """Return the file that the index has for a requirement. The options are unearth's."""
    return Path(json.loads(run(TOOLS / "unearth", *options, "--download", folder, requirement).stdout)["local_path"])


def source(version: str, folder: Path) -> Path:
    """Unpack vLLM's source distribution into the folder, and return its tree."""
    run("tar", "--extract", "--file", download(f"vllm=={version}", folder, "--no-binary"), "--directory", folder)
    return folder / f"vllm-{version}"


def repository_name(version: str) -> str:
    return f"vllm-{version}.git"


def repository(version: str) -> Path:
    """Return a git repository that every node sees, with this version of vLLM under its tag."""
    path = SOURCES / repository_name(version)
    if path.exists():
        return path
    with (
        step(f"Making a git repository of vLLM {version}'s source (20 s, once)"),
        tempfile.TemporaryDirectory() as folder,
        making(path) as draft,
    ):
        tree = source(version, Path(folder))
        git = (*GIT, f"--git-dir={draft}", f"--work-tree={tree}")
        run("git", "init", "--bare", "--initial-branch=main", draft)
        run(*git, "config", "gc.auto", "0")
        run(*git, "add", "--force", "--", ".", ":!vllm.egg-info", ":!vllm/_version.py", ":!PKG-INFO", cwd=tree)
        run(*git, "commit", "--message", f"vLLM {version}, from its source distribution", cwd=tree)
        run(*git, "tag", f"v{version}")
        run(*git, "gc")
        run("chmod", "-R", "a+rX", draft)
    return path
