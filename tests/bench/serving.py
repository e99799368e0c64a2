"""On the demo's lab: a rerun and status beside a ping."""

import os
import sys
from dataclasses import replace

from lab import Lab, demo, timing
from lab.targets import Targets

SERVER = {"spark_executor": "native", "spark_max_model_len": 128}


def main() -> int:
    targets = Targets()
    lab = Lab(replace(demo.SPEC, name=os.environ.get("LAB_NAME", demo.SPEC.name), variables=SERVER)).up()
    lab.play()
    ping, rerun, status = timing.beside_a_ping(lab, [], ["--tags", "status"])
    calls = max(lab.play().module_calls.values())
    targets.hold(f"A rerun makes {calls} module calls a node", "at most 30", calls <= 30)
    targets.hold(
        f"It takes {rerun:.1f} s, {rerun / ping:.1f} times a ping of {ping:.1f} s", "3 times", rerun <= 3 * ping
    )
    targets.hold(f"status takes {status:.1f} s, {status / ping:.1f} times a ping", "4 times", status <= 4 * ping)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
