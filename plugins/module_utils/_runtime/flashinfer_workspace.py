"""Keeps two releases with the same FlashInfer from compiling over one another.

FlashInfer has one build folder for each of its versions, and the build files name the release that holds the sources.
So ninja would compile everything again after each switch between the two, and after each rollback.
"""

from __future__ import annotations

import re
from pathlib import Path

from .._core import files
from .._core.layout import Layout
from .._schema.deployment import Setup

_BASE = "FLASHINFER_WORKSPACE_BASE"
_BELOW_BASE = ".cache/flashinfer"
_RELEASE = re.compile(r"/([^/\s]+)/venv/lib/")


def variables(layout: Layout, setup: Setup) -> dict[str, str]:
    """Return the variables that give a release its own build folder, if it needs one.

    The release that came first stays in the common folder, since a build that is moved is out of date too.
    """
    common = layout.cache / "flashinfer"
    own = common / setup.release
    try:
        if setup.env.get(_BASE) != str(common) or not (own.exists() or _is_taken(common, layout, setup)):
            return {}
    except OSError:
        return {}
    # Autotuning's results hold for both, and can take half an hour.
    tuned = setup.env.get("FLASHINFER_AUTOTUNE_CACHE_DIR", str(common / _BELOW_BASE / "autotune"))
    return {_BASE: str(own), "FLASHINFER_AUTOTUNE_CACHE_DIR": tuned}


def _is_taken(common: Path, layout: Layout, setup: Setup) -> bool:
    builders: set[str] = set()
    for record in Path(setup.venv).glob("lib/python3*/site-packages/flashinfer_python-*.dist-info"):
        builds = (common / _BELOW_BASE / record.stem.partition("-")[2]).glob("*/cached_ops/*/build.ninja")
        builders.update(name for path in builds if path.is_file() for name in _RELEASE.findall(files.read(path)))
    return setup.release not in builders and any((layout.releases / name).exists() for name in builders)
