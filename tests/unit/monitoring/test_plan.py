import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._monitoring.store import COLLECTOR, EXPORTER, PROMETHEUS
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import monitoring
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan
from lab import goal

GIB = 2**30
RING = [(f"spark-0{number}:0", f"spark-0{number % 4 + 1}:1") for number in range(1, 5)]


def plan(nodes=None, **settings):
    return codec.decode(ClusterPlan, goal.plan(nodes or goal.sparks(), **{"spark_monitoring": True, **settings}))


def stored(planned):
    return {host: monitoring.build(planned.monitoring.wanted, planned.layout, host) for host in planned.hosts}


def converged(**settings):
    nodes = goal.sparks()
    for host, own in stored(plan(nodes, **settings)).items():
        nodes[host]["monitoring"] = {"is_present": True, "stamp": own.stamp, "is_scraping": host == "spark-01"}
    return nodes


def findings(planned, name):
    return [(one.severity, one.host, f"{one.evidence} {one.fix}") for one in planned.findings if one.id == name]


def test_off_there_is_no_plan_unless_a_node_has_it():
    assert plan(spark_monitoring=False).monitoring is None
    removal = plan(converged(), spark_monitoring=False).monitoring
    assert (removal.wanted, removal.outdated, removal.needs_proof) == (None, ["spark-01", "spark-02"], False)


def test_turning_it_on_changes_no_set_up():
    def ids(**settings):
        nodes = goal.sparks(goal.CROSSED, "qwen3.5-122b", "qwen2.5-7b")
        planned = plan(nodes, spark_models=[goal.MODELS["qwen2.5-7b"]["id"]], **settings)
        return {name: one.target.id for name, one in planned.deployments.items()}

    assert ids() == ids(spark_monitoring=False)
    assert plan().deployments == plan(spark_monitoring=False).deployments


def test_a_rerun_has_nothing_to_do_but_to_prove_again_what_failed():
    nodes = converged()
    assert (plan(nodes).monitoring.outdated, plan(nodes).monitoring.needs_proof) == ([], False)
    nodes["spark-01"]["monitoring"]["is_scraping"] = False
    assert (plan(nodes).monitoring.outdated, plan(nodes).monitoring.needs_proof) == ([], True)


@pytest.mark.parametrize(
    ("settings", "restarted"),
    [
        ({"vllm_serve_rotate_key": True, "vllm_serve_tls": "auto", "spark_max_model_len": 4096}, set()),
        ({"vllm_serve_keys": ["guest"]}, {COLLECTOR}),
        ({"spark_monitoring_allow": ["192.0.2.9"]}, {PROMETHEUS}),
        ({"spark_monitoring_alertmanagers": ["[::1]:9093"]}, {PROMETHEUS}),
        ({"spark_monitoring_exporter_port": 9200}, {PROMETHEUS, EXPORTER}),
    ],
)
def test_a_change_restarts_only_the_units_that_it_concerns(settings, restarted):
    old, new = stored(plan())["spark-01"].units, stored(plan(**settings))["spark-01"].units
    assert {name for name in old if old[name] != new[name]} == restarted


def test_one_node_listens_on_loopback_alone():
    (own,) = stored(plan(goal.sparks([("spark-01:0",)], "qwen2.5-7b"))).values()
    assert "--web.listen-address=127.0.0.1:9190" in own.units[PROMETHEUS]
    assert "--web.listen-address=127.0.0.1:9191" in own.units[EXPORTER]
    assert "saddr" not in own.files["firewall.nft"]


def test_on_a_ring_the_node_opposite_is_read_over_the_management_network():
    own = stored(planned := plan(goal.sparks(RING)))
    nodes = yaml.safe_load(own["spark-01"].files["prometheus.yml"])["scrape_configs"][0]["static_configs"]
    targets = {one["labels"]["instance"]: one["targets"][0] for one in nodes}
    assert targets["spark-03"] == "192.0.2.3:9191"
    assert "ip saddr 192.0.2.1/32 return" in own["spark-03"].files["firewall.nft"]
    for host in ("spark-02", "spark-04"):
        (rail, *_) = [rail for rail in planned.fabric.nodes[host].rails if targets[host] == f"{rail.address}:9191"]
        assert f"ip saddr {rail.peers['spark-01']}/32 return" in own[host].files["firewall.nft"]
        assert (PROMETHEUS in own[host].units, len(own[host].monitored.rails)) == (False, 4)


def test_link_local_rails_are_not_relied_on():
    wanted = plan(cx7_netplan_mode="link_local").monitoring.wanted.nodes["spark-02"]
    assert (wanted.address, wanted.readers) == ("192.0.2.2", ["192.0.2.1"])


def test_its_memory_comes_out_of_the_leaders_headroom():
    full = {"spark_gpu_memory_utilization": 0.9, "vllm_serve_args": "--language-model-only"}
    assert findings(plan(**full), "uma-host-wedge") == []
    ((_, host, said),) = findings(plan(**full, spark_monitoring_memory_mib=4096), "uma-host-wedge")
    assert (host, "leave 7.9 GiB to the host, beside 4.2 GiB for monitoring" in said) == ("spark-01", True)


def test_its_memory_is_no_deployments_share_and_only_the_leader_pays_for_prometheus():
    nodes = goal.sparks(goal.CROSSED, "qwen3.5-122b", "qwen2.5-7b")
    models = {"small": {"model": goal.MODELS["qwen2.5-7b"]["id"], "hosts": ["spark-01"]}}
    table = plan(nodes, spark_models=models).table
    assert [line.partition("monitoring ")[2][:4] for line in table[-2:]] == ["0.75", "0.25"]
    assert findings(plan(nodes, spark_models=models), "node-overfull") == []
    assert findings(plan(nodes, spark_models=models, spark_monitoring_memory_mib=40000), "node-overfull")

    elsewhere = plan(goal.sparks(model="qwen2.5-7b"), spark_hosts=["spark-02"], spark_monitoring_memory_mib=40000)
    assert findings(elsewhere, "uma-host-wedge") == []


def test_the_history_needs_room_beside_the_model():
    nodes = goal.sparks()
    nodes["spark-01"]["models"]["free"] = int(goal.MODELS["qwen3.5-122b"]["gigabytes"] * 1e9) + GIB
    assert findings(plan(nodes, spark_monitoring=False), "model-disk-full") == []
    assert "Monitoring's history" in findings(plan(nodes), "model-disk-full")[0][2]
    assert findings(plan(nodes, spark_monitoring_disk_mib=2**20), "disk-full")[0][:2] == ("error", "spark-01")
    nodes["spark-01"]["monitoring"] = {"is_present": True, "history_bytes": 2 * GIB}
    assert findings(plan(nodes), "model-disk-full") == []


def test_an_owners_ports_are_no_clash_but_ours_are_checked():
    nodes, theirs = goal.sparks(), {"address": "*", "pid": 7, "name": "theirs", "ours": False, "stop": ""}
    nodes["spark-02"]["system"]["listeners"] = [{**theirs, "port": port} for port in (9090, 9100, 9190)]
    assert findings(plan(nodes), "port-in-use") == []
    ((_, host, said),) = findings(plan(nodes, spark_monitoring_exporter_port=9100), "port-in-use")
    assert (host, "spark_monitoring_exporter_port" in said) == ("spark-02", True)
    assert "both come to port 8000" in findings(plan(spark_monitoring_port=8000), "setting-invalid")[0][2]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("spark_monitoring_allow", value) for value in ("laptop", "1.2.3.4 }", "fe80::1%x accept", "10.0.0.0/33")),
        *(("spark_monitoring_alertmanagers", value) for value in ("http://a:9093", "a", "a:0", 'a"]:9093')),
        ("spark_monitoring", "perhaps"),
        ("spark_monitoring_memory_mib", 64),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    ((severity, _, said),) = findings(plan(**{name: value}), "setting-invalid")
    assert (severity, said.startswith(name)) == ("error", True)
