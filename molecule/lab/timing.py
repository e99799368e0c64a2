"""How long runs take."""

import time
from collections.abc import Callable
from statistics import median

from . import host
from .cluster import Lab

ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def beside_a_ping(lab: Lab, *runs: list[str]) -> list[float]:
    """The median seconds of Ansible's ping, and then of site.yml with each of these lists of options."""

    def command(program: str, *words: str) -> float:
        return seconds(lambda: host.run(host.TOOLS / program, "-i", lab.inventory, *words, cwd=host.ROOT))

    rounds = [
        [command("ansible", "all", "-m", "ping"), *(command("ansible-playbook", "site.yml", *words) for words in runs)]
        for _ in range(ROUNDS)
    ]
    return list(map(median, zip(*rounds, strict=True)))
