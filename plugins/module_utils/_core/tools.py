"""Small virtual environments for the programs that fetch things."""

from __future__ import annotations

import fcntl
import hashlib
import shutil
import sys
from pathlib import Path

from . import proc
from .errors import SparkError
from .layout import PYTHON, Layout


def ensure(layout: Layout, name: str, requirements: str) -> Path:
    """Return a venv that holds these requirements, made once for each text and Python."""
    digest = hashlib.sha256(f"{sys.version_info[:2]}{requirements}".encode()).hexdigest()[:12]
    venv = layout.cache / "tools" / f"{name}-{digest}"
    venv.parent.mkdir(parents=True, exist_ok=True)
    with (venv.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (venv / "whole").exists():
            for old in venv.parent.glob(f"{name}-{'?' * len(digest)}"):
                shutil.rmtree(old)
            _install(venv, name, requirements)
            (venv / "whole").touch()
    return venv


def _install(venv: Path, name: str, requirements: str) -> None:
    proc.run([PYTHON, "-m", "venv", venv])
    listing = venv / "requirements.txt"
    listing.write_text(requirements, encoding="utf-8")
    pip = [str(venv / "bin/python"), "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-compile"]
    done = proc.run([*pip, "--disable-pip-version-check", "--requirement", listing], check=False)
    if done.returncode:
        raise SparkError(
            f"pip could not install {name}: {done.stderr.strip()[-1000:]}\n"
            "The leader needs a way to the package index. Put proxy or CA settings in spark_download_env."
        )
