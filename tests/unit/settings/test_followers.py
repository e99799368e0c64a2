"""Variables that only a follower has."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import system
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.cluster import Cluster
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse


def findings(leaders, followers):
    cluster = Cluster(["a", "b"], {"a": parse(leaders), "b": parse(followers)}, {}, frozenset())
    return list(system.differing_settings(cluster))


@pytest.mark.parametrize(
    "own",
    [
        {"spark_max_model_len": 4096},
        {"vllm_serve_host": "127.0.0.1"},
        {"vllm_serve_args": "--enforce-eager"},
        {"vllm_serve_api_key": "a-key-of-its-own"},
        {"vllm_build_version": "0.33.0"},
    ],
)
def test_one_that_would_be_ignored_stops_the_run(own):
    ((name, value),), (found,) = own.items(), findings({}, own)
    assert (found.id, found.host, name in found.evidence) == ("setting-differs", "b", True)
    assert str(value) not in found.evidence
    assert findings(own, own) == findings(own, {}) == []


def test_those_for_each_node_and_other_spellings_pass():
    assert findings({}, {"vllm_serve_env": {"A": "1"}, "model_sync_search_dirs": ["/srv"]}) == []
    assert findings({"spark_max_model_len": "4K"}, {"spark_max_model_len": 4096}) == []
