"""What status and the doctor say of a stored model whose files have changed."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import doctor, status
from lab import facts

CHANGED = {"id": "model-files-bad", "severity": "error", "evidence": "A file differs.", "fix": "Run site.yml."}


@pytest.mark.parametrize(
    ("slot", "health", "severity"), [("active", "damaged", "error"), ("previous", "serving", "warning")]
)
def test_changed_files_are_an_error_where_they_serve_and_a_warning_in_a_rollback_target(pair, slot, health, severity):
    pair.serve(default="qwen2.5-7b")
    pair.serve(default="qwen2.5-7b", spark_max_model_len=4096)
    own = pair.nodes["spark-02"]["serve"]["deployments"]["default"]
    own["setups"][own["slots"][slot]]["obstacles"] = [CHANGED]
    nodes = facts.typed(pair.nodes)
    state = status.gather(list(nodes), nodes, ["default"])
    assert state.deployments["default"].health == health
    assert ("spark-02" in state.detail) == (slot == "active")
    assert "A file differs." in state.nodes["spark-02"].problems[0]
    assert "server-down" not in [one.id for one in doctor.of_server(state)]
    findings = list(doctor.of_ranks(state, nodes))
    assert [(one.id, one.severity, one.host) for one in findings] == [("model-files-bad", severity, "spark-02")]
