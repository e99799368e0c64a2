"""Debian's packages, unpacked and not installed, so that no service starts."""

from pathlib import Path

from .host import CACHE, making, run, step


def unpacked(name: str, suite: str, packages: str) -> Path:
    root = CACHE / f"{name}-{suite}"
    if not root.exists():
        with step(f"Unpacking {suite}'s {name} (20 s, once)"), making(root) as draft:
            run("mmdebstrap", "--variant=extract", f"--include={packages}", suite, draft)
    return root


def command(root: Path, program: str) -> list[str]:
    """The words that run a program, with its own suite's libraries."""
    folders = [*root.glob("lib/*-linux-gnu"), *root.glob("usr/lib/*-linux-gnu")]
    loader = next(path for folder in folders for path in folder.glob("ld-linux*"))
    return [str(loader), "--library-path", ":".join(map(str, folders)), str(root / program)]
