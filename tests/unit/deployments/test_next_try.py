"""What is told and planned of a server that is past its restart limit."""

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import status
from lab import facts

SMALL = "qwen2.5-7b"


def test_status_says_when_it_tries_next_and_a_run_or_a_restart_does_so_at_once(pair):
    pair.serve(default=SMALL)
    serve = pair.nodes["spark-01"]["serve"]
    own, serve["now"] = serve["deployments"]["default"], 1600
    own["restarts"] = {"consecutive": 6, "counted": True, "gave_up": True, "time": 1000, "next_try": 4600}
    own["vllm"]["status"]["phase"] = "failed"
    told = status.gather(list(pair.nodes), facts.typed(pair.nodes), ["default"])
    assert (told.health, told.public()["restarts"]["next_try"]) == ("gave up", 4600)
    assert told.detail == "after 5 restarts in a row; the next try is in 50 min, and --tags restart tries at once"
    for plan, name in (
        (pair.plan(default=SMALL), "vllm_serve"),
        (pair.plan(default=SMALL, selected=["restart"]), "restart"),
    ):
        (step,) = plan["rollouts"][name]["steps"]
        assert not step["switch"]["has_begun"]
