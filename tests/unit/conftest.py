from functools import cache

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import versions
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.cluster import Cluster
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab.facts import typed

# The tests see the catalog as it was at this release, so that locking another changes none of their expectations.
NEWEST = (0, 36, 0)
_whole, _locked = catalog.wheels, catalog.locked()
catalog.wheels = cache(lambda: {name: wheel for name, wheel in _whole().items() if versions.numbers(name) <= NEWEST})


@pytest.fixture
def whole_catalog(monkeypatch):
    monkeypatch.setattr(catalog, "wheels", _whole)


@pytest.fixture(params=_locked, ids=lambda wheel: wheel.version)
def locked_wheel(request, whole_catalog):
    """For what must hold of every lock, later ones too."""
    return request.param


@pytest.fixture
def make_cluster():
    """What the planners read, for the hosts in `facts`, the first of them the leader. A bad setting is raised."""

    def make(facts, selected=ROLES, host_settings=None, **settings):
        node_settings = {host: parse({**settings, **(host_settings or {}).get(host, {})}) for host in facts}
        if problems := [problem.message for node in node_settings.values() for problem in node.cluster.problems]:
            raise SparkError("\n".join(problems))
        return Cluster(list(facts), node_settings, typed(facts), frozenset(selected))

    return make
