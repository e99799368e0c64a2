"""The tests build on each other."""

import math
import time

import pytest
import yaml

from lab import client, demo, observe, prometheus, states, wait_for
from lab.prometheus import EXPORTER_PORT, PORT

ON = {**states.BUSY, "spark_monitoring": True, "vllm_serve_keys": ["tablet"]}
PACKAGED = "prometheus.service prometheus-node-exporter.service"
OWNERS_FOLDER = "/var/lib/prometheus"


def owners_exporter(node):
    unit = "systemctl show --property=InvocationID,ActiveState,UnitFileState prometheus-node-exporter"
    return node.output(unit), observe.files(node, "/etc/default/prometheus-node-exporter")


def editions(lab):
    units = "systemctl show --property=InvocationID spark-prometheus spark-node-exporter spark-metrics"
    return [node.output(units).split() for node in lab.nodes]


def healthy(lab):
    found = prometheus.query(lab.leader, "up == 1")
    return {one.labels.get("deployment") or one.labels["instance"] for one in found}


@pytest.fixture(scope="module")
def follower(lab):
    """It has an owner's node exporter, on port 9100. The leader has neither package, and a container's data."""
    node, apt = lab["spark-02"], "DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet"
    lab.leader.run(f"{apt} purge prometheus prometheus-node-exporter && install -d -o nobody {OWNERS_FOLDER}")
    node.run(f"{apt} install --no-install-recommends prometheus-node-exporter")
    node.run("systemctl enable --now prometheus-node-exporter")
    yield node
    node.run("systemctl disable --now prometheus-node-exporter")


@pytest.fixture(scope="module", autouse=True)
def before(lab, follower):
    """The server, the owner's exporter and the time, from before the run that turns monitoring on."""
    lab.write_inventory(states.BUSY)
    lab.play()  # after `exposure` there is nothing to do
    found = observe.services(lab), owners_exporter(follower), int(time.time())
    lab.write_inventory(ON)
    foreseen = lab.play(tags="vllm_serve", args=["--check"]).results("Install missing packages")
    assert foreseen["spark-01"]["msg"] == "apt would install prometheus, prometheus-node-exporter"
    assert observe.files(lab.leader, "/etc/spark-vllm/monitoring", "/etc/systemd/system/prometheus*") == []
    lab.play()
    return found


def test_prometheus_reads_both_nodes_and_vllm_which_was_not_restarted(lab, before):
    assert healthy(lab) == {"spark-01", "spark-02", "default"}
    assert observe.services(lab) == before[0]
    with client.connect(lab, "tablet") as server:  # so that the next test has rates
        server.completions.create(model="gpt2", prompt=demo.PROMPT, max_tokens=4)


def test_the_packages_services_never_started_and_the_owners_things_are_as_they_were(lab, follower, before):
    units = " ".join(f"--unit={unit}" for unit in PACKAGED.split())
    assert lab.leader.output(f"journalctl --quiet --since=@{before[2]} {units}") == ""
    assert lab.leader.run(f"systemctl is-enabled {PACKAGED}", check=False).stdout.split() == ["disabled"] * 2
    assert observe.files(lab.leader, "/etc/systemd/system/prometheus*") == []
    assert lab.leader.output(f"stat -c %U {OWNERS_FOLDER}") == "nobody"
    assert owners_exporter(follower) == before[1]
    assert observe.open_ports(lab["outsider"], follower.address, [9100]) == {9100}


def test_a_third_machine_reaches_neither_service(lab, follower):
    outsider, ports = lab["outsider"], (PORT, EXPORTER_PORT)
    assert [observe.open_ports(outsider, node.address, ports) for node in lab.nodes] == [set(), set()]

    # Linux answers for any of its addresses on any interface, so the rail's address alone is no protection.
    rail = follower.output(f"ss -Hltn sport = {EXPORTER_PORT}").split()[3].partition(":")[0]
    outsider.run(f"ip route replace {rail} via {follower.address}")
    try:
        assert observe.open_ports(outsider, rail, [22, EXPORTER_PORT]) == {22}
        follower.run("nft delete table inet spark_monitoring")
        assert observe.open_ports(outsider, rail, [EXPORTER_PORT]) == {EXPORTER_PORT}
        running = editions(lab)
        assert {host for host, _ in lab.play(tags="vllm_serve").changed} == {"spark-02"}
        assert observe.open_ports(outsider, rail, [EXPORTER_PORT]) == set()
        assert editions(lab) == running
    finally:
        outsider.run(f"ip route delete {rail}")


def test_a_rerun_changes_nothing_and_calls_no_further_module(lab):
    rerun = lab.play()
    assert rerun.changed == []
    done = [event["event_data"] for event in rerun.events if event["event"] == "runner_on_ok"]
    assert [one["task"] for one in done if "._monitoring" in one["task_action"]] == [
        "Write the dashboard and the scrape configuration"
    ]


def test_each_dashboard_query_has_data_unless_its_panel_says_what_it_needs(lab):
    def empty(queries):
        found = {query: prometheus.query(lab.leader, query) for query in queries}
        return [query for query, series in found.items() if all(math.isnan(one.value) for one in series)]

    wait_for(lambda: prometheus.query(lab.leader, 'sparks_key_requests_total{key="tablet"} > 0'), "the key's use", 30)
    assert empty(prometheus.dashboard_queries(needing_more=False)) == []
    assert empty(others := prometheus.dashboard_queries(needing_more=True)) == others
    failing = prometheus.query(lab.leader, "sparks_collector_success == 0 or node_textfile_scrape_error == 1")
    assert failing == []


def test_an_owners_prometheus_is_let_in_with_no_key_and_a_new_main_key_breaks_nothing(lab, follower, before):
    outsider = lab["outsider"]
    lab.play(tags="vllm_serve", variables={"spark_monitoring_allow": outsider.address, "vllm_serve_rotate_key": True})
    assert healthy(lab) == {"spark-01", "spark-02", "default"}

    (job,) = yaml.safe_load(lab.inventory.with_name("sparks-monitoring").joinpath("scrape.yml").read_text())[
        "scrape_configs"
    ]
    url, (match,) = f"http://{job['static_configs'][0]['targets'][0]}{job['metrics_path']}", job["params"]["match[]"]
    copied = outsider.output(f"curl --silent --noproxy '*' --get --data-urlencode 'match[]={match}' {url}")
    assert [
        text for text in ("vllm:num_requests_running{", 'sparks_rail_up{instance="spark-02"') if text not in copied
    ] == []
    assert observe.open_ports(follower, lab.leader.address, [PORT, EXPORTER_PORT]) == set()
    assert observe.services(lab) == before[0]


@pytest.mark.release
def test_after_a_reboot_it_is_private_and_reads_on_with_its_history(lab, follower):
    oldest = "min(min_over_time(node_time_seconds[1h]))"
    began = prometheus.query(lab.leader, oldest)
    lab.restart("spark-01", "spark-02")
    wait_for(lambda: observe.open_ports(lab["outsider"], lab.leader.address, [PORT]), "Prometheus", 60)
    assert observe.open_ports(follower, lab.leader.address, [9090, 9100, PORT, EXPORTER_PORT]) == set()
    wait_for(lambda: client.try_to_complete(lab, demo.PROMPT, 1), "a completion", 400, interval=2)
    fresh = "min by (job) (up and timestamp(up) > time() - 11) == 1"
    wait_for(lambda: len(prometheus.query(lab.leader, fresh)) == 2, "every target", 60, interval=1)
    assert prometheus.query(lab.leader, oldest) == began


def test_turned_off_it_leaves_its_history_alone(lab, follower):
    before = observe.services(lab), owners_exporter(follower)
    lab.write_inventory({**states.BUSY, "vllm_serve_keys": []})
    lab.play(tags="vllm_serve")
    for node in lab.nodes:
        assert observe.processes(node, "spark-vllm/(monitoring|metrics)|_monitoring.collector") == {}
        assert "spark_monitoring" not in node.output("nft list tables")
        ours = "/etc/spark-vllm/monitoring /etc/systemd/system/{,*/}spark-{prometheus,node-exporter,metrics}.service"
        assert observe.files(node, ours) == []
    assert observe.files(lab.leader, "/var/lib/spark-vllm/prometheus")
    assert (observe.services(lab), owners_exporter(follower)) == before
