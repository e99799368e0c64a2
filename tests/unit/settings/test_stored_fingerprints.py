"""Nodes store fingerprints, and after an upgrade a rollback goes to the right set-up only if they still agree."""

from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import fingerprints
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse


@pytest.mark.parametrize(
    ("variables", "stored_by_0_2_0"),
    [
        (
            {"spark_model": "org/model", "spark_max_model_len": 4096, "spark_executor": "native"},
            {"spark_model": "a36334", "spark_max_model_len": "ea525d", "spark_executor": "baa158"},
        ),
        (
            {"spark_model": "org/model", "vllm_serve_args": {"dtype": "float32"}},
            {"spark_model": "a36334", "vllm_serve_args": "a5f6de"},
        ),
        (
            {"spark_model": "org/model", "vllm_serve_env": {"A": "1"}},
            {"spark_model": "a36334", "vllm_serve_env": "d59ee4"},
        ),
        (
            {"vllm_serve_env": {"A": "1"}, "spark_models": {"chat": {"model": "org/model", "env": {"B": "2"}}}},
            {"spark_model": "a36334", "vllm_serve_env": "e4d39d"},
        ),
    ],
)
def test_the_same_inventory_has_the_fingerprints_that_a_release_stored(variables, stored_by_0_2_0):
    settings = parse(variables)
    (spec,) = settings.cluster.models
    spec = replace(spec, fingerprints=fingerprints.of_model(spec, spec))
    found = fingerprints.of_setup(spec, settings.cluster, {"spark-01": settings.host})
    del found[fingerprints.NODES]
    assert found == stored_by_0_2_0
