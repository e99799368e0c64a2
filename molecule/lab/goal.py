"""The whole plan for the goal model on Sparks that exist only as facts."""

from dataclasses import asdict
from typing import Any

import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._serve.commands import Rank
from ansible_collections.dgx_spark.vllm.plugins.module_utils._serve.setups import Setup
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.context import Context
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.settings import Settings
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._preflight import planner

from . import facts
from .host import ROOT

CROSSED = (("spark-01:0", "spark-02:1"),)
MODELS_FILE = ROOT / "tests/unit/engine/models.yml"
MODELS = yaml.safe_load(MODELS_FILE.read_text())


def sparks(cables: Any = CROSSED, model: str = "qwen3.5-122b") -> facts.Facts:
    known = MODELS[model]
    return facts.with_model(facts.cabled(cables), known["id"], known["config"], int(known["gigabytes"] * 1e9))


def plan(nodes: facts.Facts, selected: Any = ROLES, **variables: Any) -> dict[str, Any]:
    (model,) = next(iter(nodes.values()))["models"]["models"].values()
    settings = Settings({"spark_model": model["id"], **variables})
    return asdict(planner.make(Context(list(nodes), dict.fromkeys(nodes, settings), nodes, frozenset(selected)), {}))


def ranks(planned: dict[str, Any]) -> list[Rank]:
    """What each node's services would run."""
    nodes = planned["fabric"]["nodes"]
    leader = nodes[planned["leader"]]["address"]
    return [
        Rank(Layout(), Setup(**own), nodes[host]["address"], leader) for host, own in planned["serve"]["setups"].items()
    ]
