"""The processor's fastest cores. A GB10 has ten of each of two kinds, and a rank on a small one holds up all ranks."""

from __future__ import annotations

import os
from pathlib import Path

from .._core import files

_CORES = Path("/sys/devices/system/cpu")
_NEARLY = 0.85  # a GB10's big cores have 3.9 or 4.0 GHz, and its small ones 2.8 or 2.9


def keep_to_big(cores: Path = _CORES) -> None:
    """Confine this process and its children to the big ones among the cores that it may use."""
    tops = {core: files.read(cores / f"cpu{core}/cpufreq/cpuinfo_max_freq").strip() for core in os.sched_getaffinity(0)}
    if all(map(str.isdecimal, tops.values())):
        least = _NEARLY * max(map(int, tops.values()))
        os.sched_setaffinity(0, {core for core, top in tops.items() if int(top) >= least})
