import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import fabric
from lab import facts


@pytest.fixture
def planned(make_cluster):
    """The fabric's plan and its findings by id. `change` may edit the facts first."""

    def make(cables, change=lambda nodes: None, **options):
        nodes = facts.cabled(cables)
        change(nodes)
        plan, findings = fabric.plan(make_cluster(nodes, **options))
        return plan, {finding.id: finding for finding in findings}

    return make
