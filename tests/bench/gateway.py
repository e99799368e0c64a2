"""On the demo's lab: what the gateway costs beside none, and a rerun with 20 deployments beside a ping."""

import json
import os
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

from lab import Lab, Node, demo, states, timing, vllm_cpu
from lab.targets import Targets

SERVERS = {
    "spark_hosts": "spark-01",
    "spark_max_model_len": 64,
    "spark_models": {
        "chat": states.entry(vllm_cpu.CHAT_MODEL, hosts=["spark-02"], max_model_len=64),
        "embed": states.entry(vllm_cpu.EMBEDDING_MODEL, hosts=["spark-02"]),
    },
    "vllm_serve_tls": "auto",
}
# The smallest real servers: with no cache to speak of and no worker process, each takes 0.8 GB. The plan reckons with
# 2.1 GiB, so the first run needs 21 GiB free.
_SMALL = states.entry(
    vllm_cpu.EMBEDDING_MODEL,
    args={"kv-cache-memory-bytes": 2**20},
    env={"VLLM_CPU_KVCACHE_SPACE": None, "VLLM_ENABLE_V1_MULTIPROCESSING": "0"},
)
TWENTY = {
    "spark_model": None,
    "vllm_serve_args": None,
    "spark_hosts": None,
    "spark_max_model_len": None,
    "vllm_serve_tls": "off",  # or the next benchmark on these nodes would have to mention it
    "spark_models": {
        f"e{number}": {**_SMALL, "hosts": [f"spark-0{number % 2 + 1}"], "names": [f"e{number}"]} for number in range(20)
    },
}


def megabytes(leader: Node) -> float:
    """Resident, in all processes of HAProxy and the router. Pages that they share count more than once."""
    rows = (row.split() for row in leader.output("ps -e -o rss=,unit:40=").splitlines())
    return sum(int(kib) for kib, unit in rows if unit.startswith(("spark-gateway", "spark-router"))) * 1.024e-3


def costs(lab: Lab, targets: Targets) -> None:
    script = f"python3 -c {shlex.quote(Path(__file__).with_name('_streams.py').read_text())}"
    with ThreadPoolExecutor(1) as pool:
        client = pool.submit(lab.leader.run, script, stdin=(lab.folder / "sparks-ca.pem").read_text(), timeout=1800)
        memory = 0.0
        while not client.done():
            memory = max(memory, megabytes(lab.leader))
            time.sleep(2)
    first, speeds = json.loads(client.result().stdout).values()

    added = 1000 * median(pair["gateway"] - pair["direct"] for pair in first)
    said = f"The gateway adds {added:.1f} ms to a first token of {1000 * median(p['direct'] for p in first):.0f} ms"
    targets.hold(said, "under 5 ms", added < 5)
    lost = [100 * (1 - pair["gateway"] / pair["direct"]) for pair in speeds]
    said = f"It costs {median(lost):.1f}% ({min(lost):.1f} to {max(lost):.1f})"
    direct = median(pair["direct"] for pair in speeds)
    targets.hold(f"{said} of {direct:.0f} tokens a second at 64 streams", "under 3%", median(lost) < 3)
    targets.hold(f"It takes at most {memory:.0f} MB", "under 100 MB", 0 < memory < 100)


def rerun_with_twenty(lab: Lab, targets: Targets) -> None:
    lab.play(tags="stop")  # or the three would serve until all twenty do
    lab.write_inventory(TWENTY)
    try:
        lab.play()
        ping, rerun = timing.beside_a_ping(lab, [])
        assert lab.play().changed == []
    finally:
        lab.play(tags="stop")
    said = f"A rerun with 20 deployments takes {rerun:.1f} s, {rerun / ping:.1f} times a ping of {ping:.1f} s"
    targets.hold(said, "6 times", rerun <= 6 * ping)


def main() -> int:
    targets = Targets()
    lab = Lab(replace(demo.SPEC, name=os.environ.get("LAB_NAME", demo.SPEC.name), variables=SERVERS)).up()
    lab.play()
    costs(lab, targets)
    rerun_with_twenty(lab, targets)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
