import getpass
import json
import os
import re
import time
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, records
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity, status, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway_files import GatewayFiles
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._monitoring import collector, store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Cause, Failure, Slots, Switch
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import Backend, Gateway
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Restarts, Service
from lab import certificate, described, goal, prometheus


def values(source):
    text, _ = collector.collect("it", source)
    rows = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("sparks_"): float(value) for name, _, value in rows}


@pytest.fixture
def layout(tmp_path, monkeypatch):
    monkeypatch.setattr(units, "FOLDER", tmp_path / "units")
    made = Layout(getpass.getuser(), *(str(tmp_path / name) for name in ("opt", "data", "etc", "run")))
    made.logs.mkdir(parents=True)
    return made


def deploy(layout, name, rank):
    deployment, setup = Deployment(layout, name), goal.ranks(goal.plan(goal.sparks()))[rank].setup
    deployment.save_setup(setup)
    deployment.save_slots(Slots(active=setup.id))
    status.make_folder(deployment)
    return deployment


def test_a_stuck_gpu(tmp_path, monkeypatch):
    described.nvidia_smi(tmp_path, monkeypatch, described.STUCK_GB10)
    assert values(collector.of_gpu) == {
        "gpu_utilization_ratio": 0.96,
        "gpu_clock_hertz": 812e6,
        "gpu_power_watts": 19.4,
        "gpu_temperature_celsius": 51,
        "gpu_clock_stuck": 1,
        'gpu_throttled{reason="sw_power_cap"}': 1,
        'gpu_throttled{reason="hw_power_brake_slowdown"}': 0,
        'gpu_throttled{reason="sw_thermal_slowdown"}': 0,
        'collector_success{source="it"}': 1,
    }


@pytest.mark.parametrize("row", ["208, 4.5, 0, 40", "2411, 61.0, 96, 70", "[N/A], [N/A], 96, [N/A]"])
def test_a_gpu_that_is_idle_fast_or_silent_is_not_stuck(tmp_path, monkeypatch, row):
    described.nvidia_smi(tmp_path, monkeypatch, row + ", [N/A]" * 4)
    found = values(collector.of_gpu)
    assert (found["gpu_clock_stuck"], "gpu_clock_hertz" in found) == (0, "N/A" not in row)


@pytest.mark.parametrize(("said", "code"), [("Driver/library version mismatch", 18), ("No devices were found", 0)])
def test_a_gpu_that_cannot_be_read_shows_no_values(tmp_path, monkeypatch, said, code):
    described.nvidia_smi(tmp_path, monkeypatch, said, code)
    assert values(collector.of_gpu) == {'collector_success{source="it"}': 0}
    assert said in collector.collect("gpu", collector.of_gpu)[1]


def test_rails_count_bytes_and_one_that_has_vanished_is_down(tmp_path):
    described.rail(tmp_path, "a", "roce0", 5)
    assert values(lambda: collector.of_rails({"a": "roce0", "b": "roce1"}, tmp_path)) == {
        'rail_up{rail="a"}': 1,
        'rail_up{rail="b"}': 0,
        'roce_bytes_total{rail="a",direction="receive"}': 20,
        'roce_bytes_total{rail="a",direction="transmit"}': 20,
        'roce_errors_total{rail="a",counter="port_rcv_errors"}': 5,
        'roce_errors_total{rail="a",counter="packet_seq_err"}': 5,
        'roce_congestion_total{rail="a",counter="np_cnp_sent"}': 5,
        'collector_success{source="it"}': 1,
    }


def test_a_leader_alone_tells_restarts_with_a_zero_for_each_other_cause(layout):
    deploy(layout, "followed", 1)
    causes = ("crash", "stall", "memory", "peer_lost", "stopped", "other")
    status.add_incident(deploy(layout, "led", 0), Failure("", cause=Cause.STALL), is_start=False)
    found = values(lambda: collector.of_deployments(layout))
    assert {name: value for name, value in found.items() if "restarts" in name} == {
        f'deployment_restarts_total{{deployment="led",cause="{cause}"}}': cause == "stall" for cause in causes
    }


def test_a_deployment_that_was_stopped_is_told_from_one_that_died_or_gave_up(layout):
    deployment = deploy(layout, "chat", 0)

    def phase():
        found = values(lambda: collector.of_deployments(layout))
        (name,) = [name for name, value in found.items() if value and "phase" in name]
        return name.split('"')[-2]

    assert phase() == "stopped"
    (wants := units.FOLDER / "multi-user.target.wants").mkdir(parents=True)
    os.symlink("unit", wants / deployment.unit(Service.VLLM))
    assert phase() == "down"
    status.save_restarts(deployment, Restarts(gave_up=True))
    assert phase() == "failed"
    slots = deployment.slots()
    deployment.save_slots(replace(slots, switch=Switch(slots.active, is_trial=True)))
    assert phase() == "tuning"


def test_keys_start_at_zero_and_their_names_stay_text(layout):
    activity.add_usage(layout, "a", {'x"} 9\n\\\udc80': activity.Usage(1, 2, 3)})
    found = values(lambda: collector.of_keys(layout, ["guest"]))
    assert found['key_requests_total{key="guest"}'] == 0
    assert found['key_tokens_total{key="x\\"} 9\\n\\\\?",kind="completion"}'] == 3
    assert len(found) == 7


def test_each_back_end_is_one_target_also_during_a_switch(layout):
    backends = [
        Backend("a", "127.0.0.1", 1, ["new"]),
        Backend("b", "10.0.0.2", 3, []),
        Backend("a", "127.0.0.1", 1, []),
    ]
    records.save(GatewayFiles(layout).record, Gateway("", 0, backends), 1)
    assert json.loads(collector.targets(layout)) == [
        {"targets": ["10.0.0.2:3"], "labels": {"deployment": "b"}},
        {"targets": ["127.0.0.1:1"], "labels": {"deployment": "a"}},
    ]


def test_the_certificates_end_is_exported_with_https_alone(layout):
    paths, name = GatewayFiles(layout), "certificate_expiry_timestamp_seconds"
    files.write(paths.certificate, "".join(certificate.owners("spark.example.org", 3600)))
    found = []
    for has_tls in (False, True):
        records.save(paths.record, Gateway("0.0.0.0", 8000, [], has_tls), 1)
        found.append(values(lambda: collector.of_certificate(layout)).get(name))
    assert found == [None, pytest.approx(time.time() + 3600, abs=60)]


def test_a_damaged_file_costs_its_own_source_alone(layout):
    paths = store.MonitoringFiles(layout)
    records.save(paths.record, store.Monitored(keys=["guest"]), store.FORMAT)
    files.write(deploy(layout, "chat", 0).slots_path, "{")
    errors = {name: collector.collect(name, source)[1] for name, source in collector.sources(paths).items()}
    assert [name for name, error in errors.items() if error] == ["deployments"]


def test_the_alerts_and_the_dashboard_name_only_metrics_that_are_exported():
    texts = [(prometheus.FILES / name).read_text() for name in ("alerts.yml", "dashboard.json")]
    exported = {
        metric.name
        for module in (collector, collector, collector)
        for metric in vars(module).values()
        if isinstance(metric, collector.Metric)
    }
    assert set(re.findall(r"\bsparks_\w+", "".join(texts))) == exported
