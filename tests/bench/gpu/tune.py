"""The tuner on a real chat model: it must leave speculation off for prose, and gain by it on an agent's edits."""

import argparse
import sys
from pathlib import Path
from tempfile import mkdtemp

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import tune
from lab.targets import Targets
from lab_gpu import machine
from lab_gpu.tuning import TunedNode

# A small cache leaves the card to others, and more compilers shorten FlashInfer's first start.
SETTINGS = {
    "vllm_serve_args": "--gpu-memory-utilization 0.1 --kv-cache-memory-bytes 2G",
    "vllm_serve_env": {"MAX_JOBS": 8},
    "spark_tune_minutes": 10,
    "spark_bench_output_tokens": 256,
}


def measure(node: TunedNode, targets: Targets) -> None:
    print(tune.markdown(prose := node.tune("prose", ["speculation"]), "default"), flush=True)
    verdicts = [trial.verdict.value for trial in prose.trials[1:]]
    kept = not prose.winner and "slower" in verdicts
    targets.hold(f"On prose, speculation was {', '.join(verdicts)}", "it loses, and the untuned set-up stays", kept)
    print(tune.markdown(edits := node.tune("edits"), "default"), flush=True)
    speedup = edits.winner.speedup if edits.winner else 1
    targets.hold(f"On edits, the winner is {speedup:g} times as fast", "1.5 times", speedup >= 1.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a new one, for the node's files and log, which are kept")
    folder = (parser.parse_args().folder or Path(mkdtemp(prefix="tune-"))).resolve()
    print(f"The node's log is in {folder}.", flush=True)
    node, targets = TunedNode(folder, machine.versions()[0], **SETTINGS), Targets()
    with node.serving():
        measure(node, targets)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
