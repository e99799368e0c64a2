"""A cold start of the default plan on this machine's GPU, a warm one as after an upgrade, and a restart.

The first two are switches to a new set-up, so they end with the full proof. VLLM=venv takes a vLLM that is there.
"""

import argparse
import os
import sys
import time
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import gdn_kernels
from lab.host import LabError
from lab.targets import Targets
from lab_gpu import compiled, machine, timeline
from lab_gpu.pair import Pair

SHOWN_FILES = 20


def start(pair: Pair, name: str, starts: dict[str, dict[str, float]], *, is_new: bool = True) -> float:
    """Adds its stages to `starts`, and gives its seconds."""
    print(f"==> The {name} start, of set-up {pair.leader.setup.id}", flush=True)
    with pair.serving() as course:
        seconds, _, shown = course[-1]
        starts[name] = timeline.stages(pair.leader.log, datetime.fromtimestamp(pair.began_at), course)
        made, loaded = compiled.gdn_kernels(pair.leader.log)
        print(f"It serves after {seconds:.0f} s: {shown!a}", flush=True)
        print(f"The extension saw {made} GDN kernels compiled, and loaded {loaded}.", flush=True)
        print(timeline.table(starts), flush=True)
    if is_new and "streamed" not in shown:
        raise LabError(f"The {name} start did not go through the full proof.")
    return seconds


def results(pair: Pair) -> dict[Path, int]:
    return compiled.results(folder for node in pair.nodes for folder in (node.layout.cache, node.layout.home))


def measure(folder: Path, *, compare: bool) -> int:
    card, version = machine.card(), machine.versions()[0]
    print(f"{card['name']}, driver {card['driver']}, vLLM {version}. The nodes' logs are in {folder}.", flush=True)
    pair, targets = Pair(folder, version), Targets()
    starts: dict[str, dict[str, float]] = {}
    cold = start(pair, "cold", starts)
    if not (before := results(pair)):
        raise LabError(f"The cold start has left no compiled kernel in {pair.leader.layout.cache}.")

    proof = starts["cold"][timeline.PROOF]
    targets.hold(f"The proof adds {proof / (cold - proof):.2f} to the cold start", "at most a fifth", 6 * proof <= cold)

    pair.upgrade()
    warm = start(pair, "warm", starts)
    cold_up, warm_up = cold - proof, warm - starts["warm"][timeline.PROOF]
    print(f"Until vLLM listens: {warm_up:.0f} s against {cold_up:.0f}, which is {warm_up / cold_up:.2f}", flush=True)
    measured = f"A warm start takes {warm:.0f} s and a cold one {cold:.0f}, which is {warm / cold:.3f}"
    targets.hold(measured, "at most a third", 3 * warm <= cold)
    anew, (unstored, _) = compiled.anew(before, results(pair)), compiled.gdn_kernels(pair.leader.log)
    for path in anew[:SHOWN_FILES]:
        print(f"    {'again' if path in before else 'new'}: {path.relative_to(folder)}", flush=True)
    measured = f"Beside the cold start's {len(before)} files, it compiled {len(anew)}, and {unstored} GDN kernels"
    targets.hold(measured, "none", not (anew or unstored))

    restart = start(pair, "next", starts, is_new=False)
    measured = f"A restart takes {restart:.0f} s, which is {restart / cold:.3f}"
    targets.hold(measured, "at most a third", 3 * restart <= cold)

    if compare and gdn_kernels.VARIABLE not in pair.leader.setup.env:
        print(f"vLLM {version} runs without the extension, so there is nothing to compare.", flush=True)
    elif compare:
        pair.upgrade(vllm_serve_env={gdn_kernels.VARIABLE: "0"})
        plain = start(pair, "plain warm", starts)
        targets.hold(f"Without kept GDN kernels it takes {plain:.0f} s", f"more than {warm:.0f} s", plain > warm)
    return targets.missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="for the nodes' files and logs, which are kept")
    parser.add_argument("--compare", action="store_true", help="add a warm start that keeps no GDN kernels")
    options = parser.parse_args()
    folder = (options.folder or Path(mkdtemp(prefix="starts-"))).resolve()
    if (folder / "node").exists():
        parser.error(f"{folder} has the nodes of an earlier run, so no start there is cold. Name another folder.")
    os.environ.pop("TZ", None)  # the services have none, and log by the machine's zone
    time.tzset()
    try:
        return measure(folder, compare=options.compare)
    except LabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
