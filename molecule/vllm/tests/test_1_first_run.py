"""From untouched nodes to a server, as make demo does it, and the runs that must then change nothing."""

import json
import shlex

import pytest

from lab import Lab, Node, client, demo, observe, vllm_cpu

MOST_MODULE_CALLS = 4
MOST_LINES = 35


def state(node: Node) -> list[str]:
    return [*observe.files(node, "/etc", "/opt", "/var/lib/spark-vllm/state"), node.output("ip -4 -brief address")]


def test_check_mode_leaves_untouched_nodes_untouched(lab: Lab) -> None:
    before = [state(node) for node in lab.nodes]
    result = lab.play(args=["--check", "--diff"])
    assert {host for host, _ in result.changed} == {"spark-01", "spark-02"}
    assert [state(node) for node in lab.nodes] == before
    assert not lab.inventory.with_suffix(".env").exists()


def test_the_demo_prints_what_transformers_gives(lab: Lab, capsys: pytest.CaptureFixture[str]) -> None:
    demo.serve(lab)
    printed = capsys.readouterr().out
    script = f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
folder = {client.served(lab)["root"]!r}
tokenizer = AutoTokenizer.from_pretrained(folder)
prompt = tokenizer({demo.PROMPT!r}, return_tensors="pt")
tokens = AutoModelForCausalLM.from_pretrained(folder).generate(**prompt, max_new_tokens=24, do_sample=False)
print(tokenizer.decode(tokens[0], clean_up_tokenization_spaces=False), end="")
"""
    expected = lab.leader.output(f"HF_HUB_OFFLINE=1 {observe.PYTHON} -c {shlex.quote(script)}", user="spark-vllm")
    assert len(expected.split()) > len(demo.PROMPT.split()) + 10
    assert f"\n{expected}\n" in printed


def test_the_follower_holds_rank_1_under_ray(lab: Lab) -> None:
    (pid,) = observe.processes(lab["spark-02"], "^ray::RayWorkerProc")
    assert f"(Worker_TP1 pid={pid})" in lab.leader.output("journalctl --all --unit=spark-vllm")


def test_the_ranks_talk_over_the_crossed_cable(lab: Lab) -> None:
    def sent() -> list[int]:
        ports = zip(lab.nodes, ("enp1s0f0np0", "enp1s0f1np1"), strict=True)
        return [int(node.output(f"cat /sys/class/net/{port}/statistics/tx_bytes")) for node, port in ports]

    before = sent()
    client.complete(lab, demo.PROMPT, tokens=32)
    # For each token, each of gpt2's 12 layers sums 768 floats twice.
    assert all(after - earlier > 32 * 12 * 768 * 4 for earlier, after in zip(before, sent(), strict=True))


def test_installing_haproxy_starts_the_gateway_alone(lab: Lab) -> None:
    own, packaged = (lab.leader.host.service(name) for name in ("spark-gateway", "haproxy"))
    assert (own.is_running, packaged.is_running, packaged.is_enabled) == (True, False, False)
    assert lab.leader.output("systemctl show --value --property=ExecMainStartTimestampMonotonic haproxy") == "0"
    assert not lab["spark-02"].host.package("haproxy").is_installed


def test_both_nodes_run_the_one_compiled_wheel(lab: Lab) -> None:
    commit = lab.leader.output(f"git -C {lab.variables()['vllm_build_repo']} rev-parse v{vllm_cpu.VERSION}")
    for node in lab.nodes:
        assert json.loads(node.output("cat /opt/spark-vllm/current/release.json"))["commit"] == commit
    kernels = {node.output(f"sha256sum {observe.VENV}/lib/*/site-packages/vllm/_C_AVX2*.so") for node in lab.nodes}
    assert len(kernels) == 1
    assert not lab["spark-02"].host.file("/var/lib/spark-vllm/cache/git").exists


@pytest.mark.parametrize("args", [[], ["--check", "--diff"]], ids=["all", "check"])
def test_a_further_run_changes_and_restarts_nothing(lab: Lab, args: list[str]) -> None:
    before = observe.services(lab)
    result = lab.play(args=args)
    assert result.changed == []
    assert observe.services(lab) == before
    assert all(0 < result.module_calls[node.name] <= MOST_MODULE_CALLS for node in lab.nodes)
    assert len(result.stdout.splitlines()) <= MOST_LINES


def test_a_rerun_leaves_out_idle_roles_and_reads_a_node_past_a_damaged_runtime(lab: Lab) -> None:
    result = lab.play()
    roles = {event["event_data"].get("role", "") for event in result.events if event["event"] == "runner_on_ok"}
    assert {role.rpartition(".")[2] for role in roles} == {"", "preflight", "vllm_serve", "_server"}
    assert result.module_calls == {"spark-01": 2, "spark-02": 1}

    follower, runtimes = lab["spark-02"], "/opt/spark-vllm/runtimes"
    follower.run(f"cp -a {runtimes} /root/runtimes && truncate --size=100 {runtimes}/*.pyz")
    try:
        damaged = lab.play(tags="status")
    finally:
        follower.run(f"cp -a /root/runtimes/. {runtimes} && rm -r /root/runtimes")
    assert damaged.module_calls == {"spark-01": 1, "spark-02": 2}
    assert damaged.results("Read the nodes")["spark-02"]["facts"]["serve"]["deployments"]


def test_status_has_the_clients_requests_alone_and_sees_a_changed_inventory(lab: Lab) -> None:
    result = lab.play(tags="status")
    status = result.results("Show the cluster")["spark-01"]["status"]
    hour = status["last_hour"]
    assert len(result.stdout.splitlines()) <= MOST_LINES
    assert {name: hour[name] for name in status["usage"]["default"]} == status["usage"]["default"]
    assert (hour["tokens_per_second"] > 0, hour["first_token_seconds"] > 0) == (True, True)
    assert (status["drift"], status["incidents"]) == ([], [])
    assert "changed: spark_max_model_len" in lab.play(tags="status", variables={"spark_max_model_len": 48}).stdout


def test_a_tune_in_check_mode_says_what_it_would_take(lab: Lab) -> None:
    said = lab.play(tags="tune", args=["--check"]).stdout
    assert "takes up to 90 min" in said
    assert "Most promising first: ngram-4" in said
    assert not lab.leader.host.file("/etc/spark-vllm/deployments/default/tune.json").exists
