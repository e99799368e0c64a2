"""What status, the doctor and stop make of a server that only looks well."""

import json
import shlex
import time

import pytest

from lab import Lab, certificate, client, demo, observe

LOGS, STATUSES = "/var/lib/spark-vllm/logs", "/run/spark-vllm/deployments/default"
# New connections to the gateway get no answer, as when strangers hold all that it allows.
BLOCK = "table inet full { chain in { type filter hook input priority -50; tcp dport 8000 drop; }; }"


def plant(lab: Lab) -> None:
    incident = {"time": time.time(), "cause": "crash", "is_start": False, "reason": "\x1b]0;title\x07"}
    script = f"""set -e
        mkdir -p {LOGS}/usage; rm -f {STATUSES}/restarts.json; mkfifo {STATUSES}/restarts.json
        ln -s /etc/shadow {LOGS}/usage/x-link.json
        head -c 200000 /dev/zero | tr '\\0' '[' > {LOGS}/usage/x-deep.json
        echo {shlex.quote(json.dumps({"format": 1, "latest": [incident]}))} > {LOGS}/restarts.json"""
    for node in lab.nodes:
        node.run(script, user="spark-vllm")


def clear(lab: Lab) -> None:
    for node in lab.nodes:
        node.run(f"rm -f {LOGS}/usage/x-* {LOGS}/restarts.json {STATUSES}/restarts.json")


def test_status_counts_no_request_of_its_own_and_sees_a_shut_gateway_and_no_firewall_past_planted_files(lab: Lab):
    before = observe.status(lab)
    assert (before["health"], before["findings"]) == ("serving", [])
    table = lab["spark-02"].output("nft list table inet spark_vllm")
    plant(lab)
    lab.leader.run(f"nft '{BLOCK}'")
    lab["spark-02"].run("nft delete table inet spark_vllm")
    try:
        result = lab.play(tags="status")
    finally:
        lab.leader.run("nft delete table inet full")
        lab["spark-02"].run("nft --file -", stdin=f"{table}\n")
        clear(lab)
    status = result.results("Show the cluster")["spark-01"]["status"]
    assert (status["health"], status["usage"]) == ("unreachable", before["usage"])
    found = [(one["id"], one["host"]) for one in status["findings"]]
    assert found == [("gateway-down", ""), ("firewall-missing", "spark-02")]
    assert "crash: \\x1b]0;title\\x07" in result.stdout


@pytest.mark.release
def test_a_certificate_warns_as_it_is_installed_and_is_an_error_once_it_has_expired(lab: Lab):
    end = time.time() + 75
    tls = {"vllm_serve_tls": dict(zip(("cert", "key"), certificate.owners("spark.example.org", 75), strict=True))}
    try:
        installed = lab.play(tags="vllm_serve,status", variables=tls)
        status = installed.results("Show the cluster")["spark-01"]["status"]
        assert installed.stdout.count("WARNING [certificate-expiring]") == 2
        assert status["health"] == "serving"
        time.sleep(max(end + 1 - time.time(), 0))
        said = lab.play(tags="doctor", variables=tls, ok=False).stdout
        assert ("Health    unreachable" in said, "ERROR [certificate-expired]" in said) == (True, True)
    finally:
        lab.play(tags="vllm_serve", variables={"vllm_serve_tls": "off"})


@pytest.mark.release
def test_renamed_hosts_are_the_same_machines(lab: Lab):
    renamed = lab.inventory.with_name("renamed.ini")
    renamed.write_text(lab.inventory.read_text().replace("\nspark-0", "\nbox-"))
    status = lab.play(inventory=renamed, tags="status").results("Show the cluster")["box-1"]["status"]
    assert (status["health"], status["hosts"]) == ("serving", ["box-1", "box-2"])
    assert status["url"] == f"http://{lab.leader.address}:8000/v1"
    assert "uninstall" not in lab.play(inventory=renamed, args=["--check"]).stdout


@pytest.mark.release
def test_stop_stops_whatever_the_account_has_written(lab: Lab):
    right = client.complete(lab, demo.PROMPT)
    plant(lab)
    lab.leader.run(f"""cd {STATUSES}; rm restarts.json; echo '{{"format": 99}}' > restarts.json""", user="spark-vllm")
    try:
        lab.play(tags="stop")
        states = [
            node.output("systemctl is-active spark-vllm; systemctl is-enabled spark-vllm; :") for node in lab.nodes
        ]
        assert states == ["inactive\ndisabled"] * 2
    finally:
        clear(lab)
        lab.play(tags="restart")
    assert client.complete(lab, demo.PROMPT) == right
