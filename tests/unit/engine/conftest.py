from pathlib import Path

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Mtp, TokenLimits
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.fabric import FabricNode, FabricPlan, Rail
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.models import ModelPlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import ReleasePlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import plan as engine

MODELS = yaml.safe_load(Path(__file__).with_name("models.yml").read_text())


@pytest.fixture(scope="session")
def configs():
    return {name: model["config"] for name, model in MODELS.items()}


@pytest.fixture
def planned(make_cluster):
    """The engine's plan and its findings by id, for nodes with these GiB of memory."""

    def make(name, memory=(121.7, 121.7), release=None, model=None, **settings):
        facts = {
            f"spark-{n:02}": {"system": {"memory": {"total": int(gib * 2**30)}}} for n, gib in enumerate(memory, 1)
        }
        cluster, known = make_cluster(facts, **{"spark_model": "acme/model", **settings}), MODELS[name]
        model = {"id": known["id"], "config": known["config"], "has_chat_template": True, **(model or {})}
        model = {"has_pooling": known.get("pooling", False), "limits": TokenLimits(**known.get("limits", {})), **model}
        model = {"mtp": Mtp(**known.get("mtp", {})), **model}
        node = FabricNode("", "", rails=[Rail("", "", "", 24, 9000, dict.fromkeys(facts, ""))])
        plan, findings = engine.plan(
            cluster.settings.models[0],
            ModelPlan(names=[model["id"]], path="/models/m", weight_bytes=int(known["gigabytes"] * 1e9), **model),
            ReleasePlan("r", "/r", "/r/venv", **{"vllm_version": "0.36.0", **(release or {})}),
            engine.Nodes.of(cluster, FabricPlan("switch", list(facts), dict.fromkeys(facts, node), "")),
        )
        return plan, {finding.id: finding for finding in findings}

    return make
