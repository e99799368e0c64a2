"""Debian's Prometheus and node exporter, started as our units say, on loopback. Ubuntu's versions lie between them."""

import http.client
import json
import shlex
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._monitoring import collector, services, store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._monitoring.store import Monitored, MonitoringFiles
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import monitoring
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.monitoring import Monitoring, Node
from lab import described, host, prometheus, wait_for

HOST = "127.0.0.1"
ODD_NAME = 'spark "one": {{ x }} #$HOME \\ é\U0001f600\x85'
ODD_RAIL = 'a"b\\c\nd'
CASES = Path(__file__).with_name("alerts.yml")

pytestmark = pytest.mark.parametrize("suite", prometheus.SUITES)


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def ask(port, expression):
    with suppress(OSError, ValueError), closing(http.client.HTTPConnection(HOST, port, timeout=10)) as connection:
        connection.request("GET", f"/api/v1/query?{urlencode({'query': expression})}")
        return prometheus.series(json.load(connection.getresponse()))
    return []


def start(stack, suite, words):
    process = stack.enter_context(subprocess.Popen([*prometheus.command(suite, Path(words[0]).name), *words[1:]]))
    stack.callback(process.kill)


def command_of(unit):
    return shlex.split(unit.replace("\\\n", " ").partition("\nExecStart=")[2].partition("\n")[0])


def test_each_alert_fires_and_holds_back(suite):
    host.run(*prometheus.command(suite, "promtool"), "test", "rules", CASES)

    groups = yaml.safe_load((prometheus.FILES / "alerts.yml").read_text())["groups"]
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test["alert_rule_test"]]
    assert {(case["alertname"], "exp_alerts" in case) for case in cases} == {
        (rule["alert"], fires) for group in groups for rule in group["rules"] for fires in (True, False)
    }


def test_the_hardwares_panels_have_data_in_our_prometheus_and_in_an_owners(suite, tmp_path, monkeypatch):
    """The GPU and the card are described, since no test has them. All that reads them is real."""
    layout = Layout(**{name: str(tmp_path / name) for name in ("data_dir", "config_dir", "run_dir")})
    paths, port, owners_port = MonitoringFiles(layout), free_port(), free_port()
    node = Node(HOST, [], Monitored(prometheus_port=port))
    wanted = Monitoring({ODD_NAME: node}, port, free_port(), [], [f"{HOST}:{free_port()}"], 512, 2048, 30)
    built = monitoring.build(wanted, layout, ODD_NAME)
    for name, text in {**built.files, paths.key.name: "key"}.items():
        files.write(paths.folder / name, text.replace("10s", "1s").replace("8s", "1s"))
    for name, text in monitoring.owners_files(replace(wanted, allowed=[HOST]), HOST).items():
        files.write(tmp_path / name, text.replace("15s", "1s"))
    described.nvidia_smi(tmp_path, monkeypatch, described.STUCK_GB10)
    rails = {ODD_RAIL: "rocep1s0f0"}
    sources = {"gpu": collector.of_gpu, "rails": lambda: collector.of_rails(rails, tmp_path / "sys")}
    sources["disk"] = lambda: collector.of_disk(str(tmp_path / "none"))
    queries = [query for query in prometheus.dashboard_queries(needing_more=True) if "vllm:" not in query]
    counts = iter(range(1000))

    def all_have_data(port):
        described.rail(tmp_path / "sys", ODD_RAIL, rails[ODD_RAIL], next(counts))
        for name, source in sources.items():
            files.write(paths.collected / f"{name}.prom", collector.collect(name, source)[0])
        return all(ask(port, query) for query in queries)

    with ExitStack() as stack:
        start(stack, suite, command_of(built.units[store.PROMETHEUS]))
        wait_for(
            lambda: "refused" in str(services.failing_targets(port, store.NODE_JOB)), "a scrape of no exporter", 60
        )
        monkeypatch.setattr(services, "_WAIT_S", 0)
        with pytest.raises(SparkError, match=r"(?s)cannot read these nodes.*refused.*ufw"):
            services.prove_scrapes(port)

        start(stack, suite, command_of(built.units[store.EXPORTER]))
        owners = [f"--config.file={tmp_path}/scrape.yml", f"--storage.tsdb.path={tmp_path}/owners"]
        start(stack, suite, ["prometheus", *owners, f"--web.listen-address={HOST}:{owners_port}"])
        wait_for(lambda: all_have_data(port) and all_have_data(owners_port), "data in both", 60, interval=0.5)

        assert [said.rpartition(": see")[0] for said in services.prove_scrapes(port)] == [
            "no deployment is listed",
            f"disk of {ODD_NAME}",
        ]
        (rail,) = ask(owners_port, "sparks_rail_up")
        assert (rail.labels["instance"], rail.labels["rail"], rail.labels["job"]) == (ODD_NAME, ODD_RAIL, "sparks-node")
        assert [one.value for one in ask(port, "node_textfile_scrape_error")] == [0]
        assert [one.value for one in ask(port, "sparks_gpu_clock_stuck")] == [1]
        collectors = {one.labels["collector"] for one in ask(port, "node_scrape_collector_success")}
        assert "meminfo" in collectors
        assert "cpufreq" not in collectors
