import json

import pytest

from lab import Lab, Spec, goal, mock_hub, toolkit, vllm_cuda

GOAL = "/srv/goal"


@pytest.fixture(scope="module")
def lab():
    """One node with a stand-in for a GB10's driver. Its model has the goal's config.json, and noise for weights."""
    with Lab(Spec("source", nodes=1, variables={"spark_model": GOAL})) as running:
        folder = mock_hub.make_model(running.leader.path(GOAL))
        (folder / "config.json").write_text(json.dumps(goal.MODELS["qwen3.5-122b"]["config"]))
        with vllm_cuda.driver(running.leader, vllm_cuda.on_node(toolkit.ensure())):
            yield running
