"""The doctor and the other operations on nodes that this collection has not set up."""

import json

from lab import observe, wait_for

LOG = "ImportError: libcudart.so.12: cannot open shared object file (HF_TOKEN=hf_madeUpForThisTestOnly123456)"


def test_a_set_up_by_hand_is_explained_and_left_alone(lab):
    lab.play(tags="uninstall")
    follower = lab["spark-02"]
    for number, node in enumerate(lab.nodes, 1):
        node.run(f"ip address add 10.200.0.{number}/24 dev enp1s0f0np0")
    follower.run(f"systemd-run --unit=my-vllm sh -c 'echo \"{LOG}\"; sleep 1; exit 1'")
    follower.run("mv /usr/local/cuda-13.0/bin/nvcc /root/")
    wait_for(lambda: follower.output("systemctl is-failed my-vllm; true") == "failed", "the owner's unit to fail")
    before = [observe.files(node, "/etc", "/opt", "/var/lib/spark-vllm") for node in lab.nodes]
    try:
        lab.play(tags="doctor", variables={"spark_report_format": "json"}, ok=False)
        assert [observe.files(node, "/etc", "/opt", "/var/lib/spark-vllm") for node in lab.nodes] == before
    finally:
        follower.run("mv /root/nvcc /usr/local/cuda-13.0/bin/; systemctl reset-failed")
        for node in lab.nodes:
            node.run("ip -4 address flush dev enp1s0f0np0")

    findings = json.loads(lab.inventory.with_name("sparks-doctor.json").read_text())["findings"]
    found = {(finding["id"], finding["severity"], finding["host"]) for finding in findings}
    assert {
        ("wrong-cuda-wheel", "error", "spark-02"),
        ("rail-misaddressed", "warning", ""),
        ("nodes-differ", "warning", ""),
    } <= found
    severities = [finding["severity"] for finding in findings]
    assert severities == sorted(severities, key=["error", "warning", "info"].index)
    assert all(finding["evidence"] and finding["fix"] for finding in findings if finding["severity"] != "info")
    report = lab.inventory.with_name("sparks-doctor.md").read_text()
    assert "libcudart.so.12" in report
    assert "madeUp" not in report


def test_with_a_follower_down(lab):
    lab.stop("spark-02")
    try:
        assert "ERROR [node-unreachable] spark-02" in lab.play(tags="doctor", ok=False).stdout
        assert "spark-02  does not answer" in lab.play(tags="stop,status,uninstall").stdout
    finally:
        lab.start("spark-02")


def test_rollback_with_nothing_to_go_back_to(lab):
    assert "No earlier set-up has served here" in lab.play(tags="rollback", ok=False).failures[0]


def test_a_damaged_record_is_named_and_the_server_can_still_be_stopped(lab):
    lab.leader.write(slots := "/etc/spark-vllm/deployments/default/slots.json", "{")
    try:
        for tag, ok in (("status", True), ("doctor", False)):
            assert f"{slots} is damaged" in lab.play(tags=tag, ok=ok).stdout
        lab.play(tags="stop")
    finally:
        lab.leader.run("rm -r /etc/spark-vllm/deployments")
