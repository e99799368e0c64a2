"""One large file from a server that limits each connection, in parallel ranges and by one stream."""

import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import web
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.assembly import assemble
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.fetch import fetch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.manifest import FileEntry, Hasher
from lab import mock_hub
from lab.targets import Targets

MIB, RATE, PAIRS, PORT = 768, 20_000_000, 3, 8301


def timed(entry: FileEntry, folder: Path, split: bool) -> float:
    began = time.monotonic()
    with assemble(folder, [entry], lambda _: None) as assembly:
        fetch(assembly, [f"http://127.0.0.1:{PORT}/storage"], web.Client({}, "", 30, 10), "", lambda _: None, split)
        assembly.commit()
    seconds = time.monotonic() - began
    shutil.rmtree(folder)
    return seconds


def main() -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        root, block = Path(name), random.Random(0).randbytes(2**20)
        with (root / "large").open("wb") as stream:
            stream.writelines(bytes([number % 256]) + block[1:] for number in range(MIB))
        entry = FileEntry("large", MIB << 20, Hasher(FileEntry("", 0)).read(root / "large").digest())
        mock_hub.MockHub(root).set_faults(rate=RATE)
        with subprocess.Popen([sys.executable, mock_hub.__file__, root, str(PORT)]) as server:
            try:
                pairs = [[timed(entry, root / "copy", split) for split in (False, True)] for _ in range(PAIRS)]
            finally:
                server.terminate()
    one, ranges = map(median, zip(*pairs, strict=True))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    ratios = sorted(one / ranges for one, ranges in pairs)
    said = f"{MIB} MiB take {ranges:.1f} s in ranges and {one:.1f} s by one stream, with {memory:.0f} MB of memory"
    spread = f"{median(ratios):.1f} times as fast ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    targets.hold(f"{said}: {spread}", "3 times", median(ratios) >= 3)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
