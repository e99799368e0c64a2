"""A GPU and a ConnectX card as their drivers show them, for the tests of what reads them."""

import os
import shlex
from pathlib import Path

import pytest

# Clock, power, load, temperature, and four reasons to throttle.
STUCK_GB10 = "812, 19.4, 96, 51, Active, Not Active, Not Active, [N/A]"
_COUNTERS = (
    "counters/port_rcv_data",
    "counters/port_xmit_data",
    "counters/port_rcv_errors",
    "hw_counters/packet_seq_err",
    "hw_counters/np_cnp_sent",
)


def nvidia_smi(folder: Path, monkeypatch: pytest.MonkeyPatch, answer: str, status: int = 0) -> None:
    (program := folder / "nvidia-smi").write_text(f"#!/bin/sh\necho {shlex.quote(answer)}\nexit {status}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def rail(sys: Path, netdev: str, device: str, count: int) -> None:
    """With a carrier, and some of its counters at `count`."""
    texts = {f"class/infiniband/{device}/ports/1/{name}": count for name in _COUNTERS}
    for name, value in {**texts, f"class/net/{netdev}/carrier": 1}.items():
        (sys / name).parent.mkdir(parents=True, exist_ok=True)
        (sys / name).write_text(f"{value}\n")
