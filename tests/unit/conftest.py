import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.context import Context
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._settings.settings import parse
from lab.facts import typed


@pytest.fixture
def make_context():
    """A planner context for the hosts in `facts`, the first of them the leader. A bad setting is raised."""

    def make(facts, selected=ROLES, host_settings=None, **settings):
        node_settings = {host: parse({**settings, **(host_settings or {}).get(host, {})}) for host in facts}
        if problems := [problem.message for node in node_settings.values() for problem in node.problems]:
            raise SparkError("\n".join(problems))
        return Context(list(facts), node_settings, typed(facts), frozenset(selected))

    return make
