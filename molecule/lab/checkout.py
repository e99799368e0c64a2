"""The working tree as a clone would have it, with the changes that are not yet committed."""

import os
import shutil
import subprocess
from pathlib import Path

from .host import ROOT, TOOLS, run

ADDRESS = "https://example.org/sparks/vllm"

# A fixed author and date give the same commit on every machine.
_STAMP = ("NAME=lab", "EMAIL=lab@example.com", "DATE=2026-01-01T00:00:00Z")
GIT = (
    "env",
    "GIT_CONFIG_GLOBAL=/dev/null",
    *(f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in _STAMP),
    "git",
)


def copy(target: Path) -> Path:
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in filter(None, listing.split("\0")):
        if (ROOT / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name, follow_symlinks=False)
    return target


def clone(target: Path) -> Path:
    """A copy with all of it committed."""
    copy(target)
    for words in (["init"], ["add", "."], ["commit", "--message=Clone"]):
        run(*GIT, *words, cwd=target)
    return target


def make_dist(folder: Path, *variables: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    """With this machine's tools in place of a venv of the clone's own, and nothing from a make that runs the tests."""
    env = "env", "-u", "MAKEFLAGS", "-u", "REPOSITORY", "-u", "BROWSE", f"PATH={TOOLS}:{os.environ['PATH']}"
    return run(*env, "make", "--assume-old=.venv/.installed", "dist", *variables, cwd=folder, check=check)


def tarball(folder: Path) -> Path:
    """What a publisher gets from this clone."""
    make_dist(folder, f"REPOSITORY={ADDRESS}")
    (built,) = folder.glob("*.tar.gz")
    return built
