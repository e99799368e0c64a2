"""Module calls a node from 2 to 8 lab nodes, and the planner's time for 64."""

import sys
import time

from lab import Lab, Spec, goal, mock_hub
from lab.targets import Targets


def calls(nodes: int) -> list[int]:
    """The most that a node gets, in a first run of the fabric and model roles and in a second."""
    with Lab(Spec("bench", nodes=nodes, wiring="switch", variables={"spark_model": "~/models/small"})) as lab:
        mock_hub.make_model(lab.leader.path("/home/owner/models/small"))
        return [max(lab.play(tags="cx7_netplan,model_sync").module_calls.values()) for _ in range(2)]


def planner_seconds(nodes: int) -> float:
    facts = goal.sparks([[f"spark-{number:02}:0" for number in range(1, nodes + 1)]])
    began = time.perf_counter()
    assert goal.plan(facts)["deployments"]["default"]["serve"]
    return time.perf_counter() - began


def main() -> int:
    targets = Targets()
    planner_seconds(2)  # reads the data files
    few, many = planner_seconds(2), planner_seconds(64)
    targets.hold(f"The planner takes {many:.2f} s for 64 nodes, and {few:.3f} s for 2", "under 1 s", many < 1)
    two, eight = calls(2), calls(8)
    said = f"Calls a node, first run and rerun: {two} with 2 nodes, {eight} with 8"
    targets.hold(said, "no more", all(large <= small for small, large in zip(two, eight, strict=True)))
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
