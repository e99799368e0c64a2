"""Changes that fail and files that are damaged, on a cluster that serves."""

import time

import openai
import pytest

from lab import client, demo, observe, states, wait_for

MODEL = "/var/lib/spark-vllm/models/*--gpt2-*/model.safetensors"
# vLLM's parser takes it, and its start does not.
NO_TOKENIZER = states.with_arguments(states.PIPELINE, tokenizer="/no/such/tokenizer")
SECRET = "only-the-failed-change-had-it"
WORKER = """
import os, socket
class Extension:
    print("\\x1b]0;title\\x07 {{ 7 * 191 }}", os.environ["PLUGIN_SECRET"], flush=True)
    print("quoted", *(open(f"/etc/spark-vllm/{name}").read() for name in ("api-key", "ray-token")), flush=True)
    assert socket.gethostname() != "spark-02"
"""


@pytest.fixture(autouse=True)
def settings(lab):
    lab.write_inventory(states.PIPELINE)


@pytest.fixture(scope="module", autouse=True)
def right(lab):
    lab.write_inventory(states.PIPELINE)
    lab.play()
    return text(lab)


def text(lab):
    return client.complete(lab, demo.PROMPT, 12)


def test_a_server_can_write_neither_its_release_nor_its_model_nor_the_key(lab):
    (rank,) = observe.processes(lab.leader, observe.RANK)
    inside = f"nsenter --target {rank} --mount setpriv --reuid spark-vllm --regid spark-vllm --clear-groups"
    for path in (f"{observe.VENV}/pyvenv.cfg", f"{MODEL.rpartition('/')[0]}/", "/etc/spark-vllm/api-key"):
        assert "Read-only file system" in lab.leader.run(f"{inside} chmod u+w {path}", check=False).stderr


def test_a_flag_that_vllm_rejects_costs_no_outage(lab):
    before = observe.services(lab)
    result = lab.play(tags="vllm_serve", variables=states.with_arguments({}, **{"max-num-seq5": 8}), ok=False)
    assert "unrecognized arguments: --max-num-seq5" in result.failures[0]
    assert observe.services(lab) == before


def test_a_run_killed_just_after_a_bad_switch_leaves_the_old_model_serving(lab, right):
    (old,), began = observe.processes(lab.leader, observe.RANK), time.time()
    run = lab.launch(tags="vllm_serve", variables={**NO_TOKENIZER, "vllm_serve_rotate_key": True})
    run.until("Wait for the proof")
    run.kill()
    assert old not in observe.processes(lab.leader, observe.RANK)

    assert wait_for(lambda: client.try_to_complete(lab, demo.PROMPT, 12), "the old model", 240, interval=1) == right
    status = wait_for(lambda: (now := observe.status(lab))["health"] == "serving" and now, "status to agree")
    assert "taken back" in status["failed_change"]
    assert "/no/such/tokenizer" in status["failed_change"]
    # The run's own restart of the follower is none.
    assert ([one["kind"] for one in status["incidents"] if one["time"] > began], status["drift"]) == (
        ["failed start"],
        [],
    )


def test_a_failure_on_the_follower_is_named_there_at_once_and_locks_no_client_out(lab, right):
    for node in lab.nodes:
        node.write("/srv/plugins/fussy.py", WORKER)
    variables = {
        **states.with_arguments({"spark_executor": "ray"}, **{"worker-extension-cls": "fussy.Extension"}),
        "vllm_serve_env": {**lab.variables()["vllm_serve_env"], "PYTHONPATH": "/srv/plugins", "PLUGIN_SECRET": SECRET},
        "vllm_serve_api_key": "the-key-of-a-failed-change",
    }
    before = client.settings(lab)
    result = lab.play(tags="vllm_serve", variables=variables, ok=False)

    (message,) = result.failures
    assert message.startswith("spark-02: AssertionError")
    last = "\n".join(result.stdout.splitlines()[-15:])
    assert (last.endswith(message.rstrip()), "undo what this run changed" in message) == (True, True)
    assert result.stdout.count("spark-02: AssertionError") == 1
    assert "--worker-extension-cls: unset -> fussy.Extension" in result.stdout
    (incident,) = [word for word in message.split() if "/incident-" in word]
    assert lab.leader.host.file(incident).exists
    assert "Killing process" not in result.stdout
    assert "The last set-up serves again.\nThe API key is as it was" in message
    assert result.stdout.index('assert socket.gethostname() != "spark-02"') < result.stdout.index(
        "spark-01: answered a request"
    )
    assert (client.settings(lab), text(lab)) == (before, right)


@pytest.fixture
def wiped_afterwards(lab):
    """The lab outlives this scenario, and another looks for the key in all logs."""
    yield
    quoting = f"grep -rlZF {SECRET} /var/lib/spark-vllm/logs"
    for node in lab.nodes:
        node.run(f"journalctl --rotate && journalctl --vacuum-size=1 && {quoting} | xargs -0 rm -f")
        assert "quoted sk-" not in node.output("journalctl --all; grep -ra quoted /var/lib/spark-vllm/logs; true")


@pytest.mark.usefixtures("wiped_afterwards")
def test_the_logs_show_that_failure_on_the_follower_and_no_secret_that_it_quoted(lab):
    follower = lab["spark-02"]
    secrets = [SECRET, *(follower.output(f"cat /etc/spark-vllm/{name}") for name in ("api-key", "ray-token"))]
    journal = follower.output("journalctl --all --unit=spark-vllm --since=-10m")
    assert all(secret in journal for secret in secrets)

    result = lab.play(tags="logs")
    report = result.results("Show the logs")["spark-01"]["logs"]
    own = [line["text"] for line in report["lines"] if line["host"] == "spark-02"]
    assert any(text.endswith('assert socket.gethostname() != "spark-02"') for text in own), result.stdout
    assert (report["left_out"] > 0, result.changed, "Killing process" in result.stdout) == (True, [], False)

    # -vvv prints what has travelled.
    whole = lab.play(tags="logs", variables={"spark_logs_lines": 10000, "spark_logs_since": "10m"}, args=["-vvv"])
    report = whole.results("Show the logs")["spark-01"]["logs"]
    quoted = [(line["host"], line["text"]) for line in report["lines"] if "quoted [removed] [removed]" in line["text"]]
    assert [host for host, _ in quoted].count("spark-02") == journal.count(f"quoted {secrets[1]}")
    assert "\\x1b]0;title\\x07 {{ 7 * 191 }} [removed]" in whole.stdout
    assert {"gateway", "ray", "vllm"} <= {line["service"] for line in report["lines"]}
    assert [secret for secret in secrets if secret in whole.stdout + str(whole.events)] == []


def test_damaged_settings_and_a_full_disk_are_named_and_kill_nothing(lab, right):
    quick, key = {"vllm_serve_hang_seconds": 6}, client.settings(lab)["OPENAI_API_KEY"]
    lab.play(tags="vllm_serve", variables=quick)
    before = observe.services(lab)
    damaged = lab.leader.output("find /etc/spark-vllm -type f ! -name ray-token").split()
    lab.leader.run(f"truncate --size=0 {' '.join(damaged)}")
    lab["spark-02"].run("mount -t tmpfs -o size=1m,uid=spark-vllm full /var/lib/spark-vllm/logs")
    try:
        began = time.monotonic()
        status = observe.status(lab)
        refused = lab.play(tags="vllm_serve", variables={"spark_max_model_len": 48}, ok=False)
        time.sleep(max(0, began + 15 - time.monotonic()))
    finally:
        lab["spark-02"].run("umount /var/lib/spark-vllm/logs")

    assert (status["health"], text(lab)) == ("serving", right)
    assert all(name in " ".join(status["nodes"]["spark-01"]["problems"]) for name in ("policy.json", "slots.json"))
    assert "[disk-full] spark-02: The disk of /var/lib/spark-vllm/logs is full" in refused.stdout
    with client.connect(lab).with_options(api_key="another") as stranger, pytest.raises(openai.AuthenticationError):
        stranger.models.list()

    mended = lab.play(tags="vllm_serve,status").results("Show the cluster")["spark-01"]["status"]
    assert [node["problems"] for node in mended["nodes"].values()] == [[], []]
    assert lab.leader.output("cat /etc/spark-vllm/api-key") == client.settings(lab)["OPENAI_API_KEY"] == key
    assert observe.services(lab) == before


def test_after_a_power_loss_no_rank_starts_on_changed_weights_and_their_repair_brings_the_right_text(lab, right):
    follower = lab["spark-02"]
    follower.run(f"dd if=/dev/zero of=$(ls {MODEL}) bs=1M seek=150 count=100 conv=notrunc")
    assert "[model-files-bad] spark-02: " in lab.play(tags="restart", ok=False).failures[0]

    lab.restart("spark-01", hard=True)
    refusal = "journalctl --unit=spark-vllm --boot | grep 'failed: .model-files-bad. spark-02: '"
    wait_for(lambda: lab.leader.run(refusal, check=False).stdout, "the leader to name the follower's file", 60)
    assert not observe.processes(follower, observe.RANK)

    lab.play()
    assert text(lab) == right


@pytest.mark.release
def test_the_two_nodes_swap_their_roles_in_a_pipeline_under_ray(lab, right):
    before = client.settings(lab)
    lab.write_inventory({**states.PIPELINE, "spark_executor": "ray"}, hosts=["spark-02", "spark-01"])
    lab.play()
    after = client.settings(lab)
    assert lab["spark-02"].address in after["OPENAI_BASE_URL"]
    assert (after["OPENAI_API_KEY"], text(lab)) == (before["OPENAI_API_KEY"], right)


@pytest.mark.release
def test_a_new_leader_keeps_the_key_and_a_failed_compile_leads_to_eager_mode_for_good(lab, right):
    key = client.settings(lab)["OPENAI_API_KEY"]
    env = {**lab.variables()["vllm_serve_env"], "CXX": "/no/such/compiler"}
    del env["TORCHDYNAMO_DISABLE"]
    variables = {**states.SHORT, "vllm_serve_args": {"dtype": "float32"}, "vllm_serve_env": env}
    lab.write_inventory(variables, hosts=["spark-02"])
    result = lab.play()
    assert "The start failed, so it is tried again in eager mode" in result.stdout
    assert lab["spark-02"].address in client.settings(lab)["OPENAI_BASE_URL"]
    assert (client.settings(lab)["OPENAI_API_KEY"], text(lab)) == (key, right)

    again = lab.play()
    assert again.changed == []
    assert "[safer-choice] vLLM runs in eager mode" in again.stdout

    # Ray starts before the choice is made, and its workers must compile nothing either.
    lab.write_inventory({**variables, "spark_executor": "ray"})
    assert "executor ray" in lab.play().stdout
    assert text(lab) == right
