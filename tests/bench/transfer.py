"""Copying 8 GiB to a follower, verification included, beside rsync over SSH and a local cp."""

import json
import random
import sys
import time
from statistics import median

from lab import Lab, Node, Spec, host, mock_hub
from lab.targets import Targets

STORE = "/var/lib/spark-vllm/models"
PAIRS = 5
SHARDS, SHARD_BYTES = 8, 2**30
RSYNC = "rsync -a --inplace --partial -e 'ssh -i /root/key -o StrictHostKeyChecking=no'"
PEAKS = "for pid in $(pgrep -f 'pyz _[t]ransfer'); do grep VmHWM /proc/$pid/status; done; true"


def make_large(lab: Lab) -> None:
    block = random.Random(0).randbytes(2**20)
    for shard in mock_hub.make_model(lab.leader.path("/home/owner/models/large"), SHARDS, 1).glob("model-*"):
        header = json.dumps({shard.name: {"dtype": "U8", "shape": [SHARD_BYTES], "data_offsets": [0, SHARD_BYTES]}})
        with shard.open("wb") as stream:
            stream.write(len(header).to_bytes(8, "little") + header.encode())
            stream.writelines(block for _ in range(SHARD_BYTES // len(block)))


def ours(lab: Lab, model: str, watch: bool = False) -> tuple[float, float]:
    """Seconds, and with `watch` the most memory in MB that a node's side of the copy held."""
    lab["spark-02"].run(f"rm -rf {STORE}/* && sync")
    run, peak = (
        lab.launch(tags="model_sync", variables={"spark_model": f"~/models/{model}", "spark_ignore_fit": True}),
        0,
    )
    while watch and run.alive:
        peak = max(peak, *(sum(int(line.split()[1]) for line in node.output(PEAKS).splitlines()) for node in lab.nodes))
        time.sleep(0.3)
    result = run.wait()
    assert result.rc == 0, result.stdout
    return result.span("_transfer"), peak * 1024 / 1e6


def timed(node: Node, script: str) -> float:
    began = time.monotonic()
    node.run(script)
    return time.monotonic() - began


def main() -> int:
    targets = Targets()
    with Lab(Spec("bench")) as lab:
        leader, follower = lab.nodes
        lab.play(tags="cx7_netplan")
        make_large(lab)
        leader.write("/root/key", host.ssh_key().read_text(), 0o600)
        _, memory = ours(lab, "large", watch=True)
        pairs = []
        for _ in range(PAIRS):
            own, _ = ours(lab, "large")
            follower.run(f"rm -rf {STORE}/* && sync")
            pairs.append((own, timed(leader, f"{RSYNC} {STORE}/large-*/ owner@192.168.100.2:copy")))
            follower.run("rm -rf ~owner/copy")
            print(f"ours {own:.1f} s, rsync over SSH {pairs[-1][1]:.1f} s", flush=True)
        local = timed(leader, f"cp -r --reflink=never {STORE}/large-* /var/tmp/copy")
        ratio = median(rsync / own for own, rsync in pairs)
        targets.hold(f"{ratio:.2f} times as fast as rsync; a local cp takes {local:.1f} s", "2.5 times", ratio >= 2.5)
        targets.hold(f"A node's side holds {memory:.0f} MB at most", "under 300 MB", 0 < memory < 300)

        seconds = {}
        for files in (100, 1000):
            mock_hub.make_model(leader.path(f"/home/owner/models/files-{files}"), files, 100_000)
            seconds[files], _ = ours(lab, f"files-{files}")
        said = f"1000 files take {seconds[1000]:.1f} s, and 100 take {seconds[100]:.1f} s"
        targets.hold(said, "at most 10 times", seconds[1000] <= 10 * seconds[100])
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
