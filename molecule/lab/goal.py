"""The whole plan for the goal model on Sparks that exist only as facts."""

from pathlib import Path
from typing import Any

import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.commands import Rank
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import DEFAULT
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils import _planner
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.cluster import Cluster
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.recipes import resolve
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan

from . import facts
from .host import ROOT

CROSSED = (("spark-01:0", "spark-02:1"),)
MODELS_FILE = ROOT / "tests/unit/engine/models.yml"
MODELS = yaml.safe_load(MODELS_FILE.read_text())
_POOLING = "modules.json", "1_Pooling/config.json"


def sparks(cables: Any = CROSSED, model: str = "qwen3.5-122b", *others: str) -> facts.Facts:
    nodes = facts.cabled(cables)
    for known in (MODELS[name] for name in (model, *others)):
        size, pooling = int(known["gigabytes"] * 1e9), _POOLING if known.get("pooling") else ()
        more = {name: known.get(name, {}) for name in ("limits", "mtp")}
        facts.with_model(nodes, known["id"], known["config"], size, *pooling, **more)
    return nodes


def plan(nodes: facts.Facts, selected: Any = ROLES, **variables: Any) -> dict[str, Any]:
    model = next(iter(next(iter(nodes.values()))["models"]["models"].values()))
    settings = resolve(parse({"spark_model": model["id"], **variables}), [Path.cwd()], Path.cwd())
    cluster = Cluster(list(nodes), dict.fromkeys(nodes, settings), facts.typed(nodes), frozenset(selected))
    return dict(codec.encode(_planner.make(cluster)))


def ranks(planned: dict[str, Any], name: str = DEFAULT) -> list[Rank]:
    """What each node's services would run."""
    whole = codec.decode(ClusterPlan, planned)
    deployment, setups = Deployment(whole.layout, name), whole.deployments[name].setups.values()
    return [Rank(deployment, setup, setup.nodes[setup.rank].address, setup.nodes[0].address) for setup in setups]
