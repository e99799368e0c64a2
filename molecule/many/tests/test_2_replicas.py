"""Each deployment fails, heals and changes alone. The tests build on each other."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import groupby

import openai
import pytest

from lab import client, observe, states, vllm_cpu, wait_for

CLIENTS = 2
ALL = "chat", "chat-2", "embed"


@pytest.fixture(scope="module", autouse=True)
def serving(lab):
    lab.write_inventory(states.shared())
    lab.play()


@contextmanager
def load(lab):
    """Gives a growing list of each request's start, and its error if it failed. No client tries again."""
    requests, done = [], threading.Event()

    def ask():
        with client.connect(lab).with_options(max_retries=0, timeout=120) as server:
            while not done.is_set():
                began = time.monotonic()
                try:
                    server.completions.create(model="chat", prompt="Once upon a time", max_tokens=4)
                    requests.append((began, None))
                except openai.APIError as error:
                    requests.append((began, error))
                # On two cores, a replica must still get to load.
                done.wait(min(time.monotonic() - began, 1) * 2)

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask) for _ in range(CLIENTS)]
        try:
            wait_for(lambda: len(requests) > CLIENTS, "the first answers")
            yield requests
        finally:
            done.set()
    for one in clients:
        one.result()


def phase(node, name):
    return node.run(f"cat /run/spark-vllm/deployments/{name}/vllm.json", check=False).stdout


def answered(node, name):
    return node.output(f"journalctl --unit=spark-vllm@{name} --output=cat").count('/v1/completions HTTP/1.1" 200')


def test_killing_a_replica_fails_only_what_it_had_and_it_comes_back(lab):
    follower, others = lab["spark-02"], [observe.members(lab, name) for name in ("chat", "embed")]
    members = observe.members(lab, "chat-2")
    (engine,) = [pid for (_, pid), words in members.items() if "EngineCore" in words]
    port = re.search(r"vllm serve .* --port (\d+)", "\n".join(members.values()))[1]
    with load(lab) as requests:
        before = answered(follower, "chat-2")
        wait_for(lambda: answered(follower, "chat-2") > before, "the second replica to get work")
        follower.run(f"kill -KILL {engine}")
        # What arrives before the guard hears of its engine's end is in flight there too.
        wait_for(lambda: not follower.output(f"ss -Hltn sport = :{port}"), "its port to close", 10, 0.01)
        closed_at = time.monotonic()
        wait_for(lambda: '"loading"' in phase(follower, "chat-2"), "its new start")
        wait_for(lambda: '"serving"' in phase(follower, "chat-2"), "its proof", 300, interval=1)
        before = answered(follower, "chat-2")
        wait_for(lambda: answered(follower, "chat-2") > before, "it to get work again")
    later = [error for began, error in requests if began > closed_at]
    assert (len(later) > 10, list(filter(None, later))) == (True, [])
    assert sum(bool(error) for _, error in requests) <= CLIENTS
    assert [observe.members(lab, name) for name in ("chat", "embed")] == others


def test_new_settings_reach_the_replicas_one_at_a_time_and_fail_no_request(lab):
    settings = states.shared()
    settings["spark_models"]["chat"]["max_model_len"] = 56
    embed = observe.members(lab, "embed")
    with load(lab) as requests:
        lab.play(variables={"spark_models": settings["spark_models"]})
    assert (len(requests) > 20, [error for _, error in requests if error]) == (True, [])
    for name in ("chat", "chat-2"):
        assert any("--max-model-len 56" in words for words in observe.members(lab, name).values())
    assert observe.members(lab, "embed") == embed


@pytest.mark.release
def test_a_bad_change_stops_at_the_first_replica_and_another_deployment_still_changes(lab):
    models = states.shared()["spark_models"]
    models["chat"]["args"]["tokenizer"] = "/no/such/tokenizer"
    models["embed"]["max_model_len"] = 128
    second = observe.members(lab, "chat-2")
    with load(lab) as requests:
        (failure,) = lab.play(variables={"spark_models": models}, ok=False).failures
    assert "/no/such/tokenizer" in failure
    assert ([error for _, error in requests if error], observe.members(lab, "chat-2")) == ([], second)
    for name, tokens in (("chat", 56), ("embed", 128)):
        assert any(f"--max-model-len {tokens}" in words for words in observe.members(lab, name).values())


@pytest.mark.release
def test_after_a_reboot_of_all_nodes_everything_is_back_and_those_on_one_node_start_in_turn(lab):
    lab.restart(*lab.spec.sparks)
    refusals = set()

    def answers(ask):
        try:
            return ask()
        except openai.InternalServerError as error:
            refusals.add((error.status_code, error.body["phase"], error.response.headers["Retry-After"]))
        except openai.APIConnectionError:
            pass
        return None

    with client.connect(lab, "laptop").with_options(max_retries=0) as server:
        wait_for(
            lambda: answers(lambda: server.completions.create(model="chat", prompt="A", max_tokens=1)), "chat", 400, 1
        )
        wait_for(lambda: answers(lambda: server.embeddings.create(model="embed", input="A")), "embed", 400, 1)
    wait_for(lambda: '"serving"' in phase(lab["spark-02"], "chat-2"), "the second replica", 300, interval=1)
    assert (503, "loading", "10") in refusals
    # Or else a request could come before the router listens, and learn no phase.
    assert lab.leader.output("cd /run/spark-vllm; find router-*/router.sock ! -newer gateway/master.sock")
    status = observe.status(lab)
    assert (status["health"], tuple(status["deployments"])) == ("serving", ALL)
    journal = lab["spark-02"].output("journalctl --boot --output=cat --unit='spark-vllm@*'")
    course = re.findall(r"^spark: (loading|serving)", journal, re.MULTILINE)
    assert [word for word, _ in groupby(course)] == ["loading", "serving"] * 2


def checked(lab, **options):
    """Return what --check --diff prints, which must change nothing and show no secret."""
    before = observe.all_that_a_run_sets(lab)
    said = lab.play(args=["--check", "--diff"], **options).stdout
    assert observe.all_that_a_run_sets(lab) == before
    secrets = [client.settings(lab, name)["OPENAI_API_KEY"] for name in ("", "laptop", "guest")]
    secrets += [lab.leader.output("cat /etc/spark-vllm/ray-token"), "PRIVATE KEY", "VALUE_SPECIFIED_IN_NO_LOG", "****"]
    assert [number for number, secret in enumerate(secrets) if secret in said] == []
    return said


def missing(said, *patterns):
    return [pattern for pattern in patterns if not re.search(pattern, said, re.MULTILINE)]


def test_a_check_shows_a_removal_new_keys_and_monitoring_and_deletes_nothing(lab):
    models = states.shared()["spark_models"]
    more = {"vllm_serve_keys": ["laptop", "phone"], "vllm_serve_rotate_key": True, "spark_monitoring": True}
    said = checked(lab, variables={"spark_models": {"chat": models["chat"]}, **more})
    assert not missing(
        said,
        r"^--- before: /etc/systemd/system/spark-vllm@embed\.service",
        r"^--- before: /etc/spark-vllm/deployments/embed/slots\.json",
        r"^--- before: /etc/spark-vllm/gateway/haproxy\.cfg",
        r"^-key guest: fingerprint \w{6}",
        r"^\+key phone: fingerprint \w{6}",
        r"^--- before: .*/sparks-guest\.env",
        r"^\+export OPENAI_API_KEY=\[fingerprint \w{6}\]",
        r"^\+\+\+ after: /etc/systemd/system/spark-prometheus\.service",
    ), said
    assert observe.members(lab, "embed")


def test_a_check_shows_that_keys_would_no_longer_be_asked_for(lab):
    said = checked(lab, tags="vllm_serve", variables={"vllm_serve_require_key": False})
    assert not missing(said, r'^\+ *"require_key": false', r"haproxy\.cfg", r"^\+export OPENAI_API_KEY=none"), said


def test_a_check_shows_all_that_an_uninstall_would_remove(lab):
    said = checked(lab, tags="uninstall")
    removed = (
        "spark-vllm@chat",
        "spark-gateway",
        "/etc/netplan/",
        "^-/opt/spark-vllm/releases",
        "^-/etc/spark-vllm/api-key",
    )
    assert not missing(said, *removed), said


def test_spark_only_stops_one_and_removing_one_keeps_its_files(lab):
    chat, files = observe.members(lab, "chat"), observe.files(lab["spark-02"], "/var/lib/spark-vllm/models")
    lab.play(tags="stop", variables={"spark_only": "embed"})
    assert not observe.members(lab, "embed")
    with client.connect(lab).with_options(max_retries=0) as server:
        with pytest.raises(openai.InternalServerError, match="`embed` is not ready"):
            server.embeddings.create(model="embed", input="A")
        one = {**states.shared()["spark_models"]["chat"], "max_model_len": 56, "replicas": 1}
        with load(lab) as requests:
            lab.play(variables={"spark_models": {"chat": one}})
        with pytest.raises(openai.NotFoundError):
            server.embeddings.create(model="embed", input="A")
    assert [error for _, error in requests if error] == []
    assert (observe.members(lab, "chat"), observe.members(lab, "chat-2")) == (chat, {})
    assert not observe.files(lab["spark-02"], "/etc/systemd/system/spark-*@*", "/etc/spark-vllm/deployments")
    assert observe.files(lab["spark-02"], "/var/lib/spark-vllm/models") == files


@pytest.mark.release
def test_one_replica_is_tuned_while_the_other_serves_and_then_both_have_the_winner(lab):
    """The recipe lets one request run at a time, which is easy to beat."""
    (recipe := lab.folder / "single-file.yaml").write_text(
        f"model: {vllm_cpu.CHAT_MODEL}\ncommand: vllm serve {vllm_cpu.CHAT_MODEL} --max-num-seqs 1\n"
    )
    chat = states.entry(vllm_cpu.CHAT_MODEL, replicas=2, max_model_len=64, recipe=str(recipe), speculation="off")
    chat["args"]["max-num-batched-tokens"] = 256
    tune = {"spark_tune_for": "throughput", "spark_bench_concurrency": 8, "spark_bench_output_tokens": 8}
    tune["spark_max_model_len"] = None  # the entry has its own, and there is no default to take this one
    lab.write_inventory({**states.shared(), **states.for_a_tune(lab.folder, **tune), "spark_models": {"chat": chat}})
    lab.play()
    with load(lab) as requests:
        print(said := lab.play(tags="tune").stdout)
    assert "chat-2 serves meanwhile" in said
    assert (len(requests) > 20, [error for _, error in requests if error]) == (True, [])
    assert json.loads((lab.folder / "sparks-chat-tune.json").read_text())["winner"]["flags"] == {"max-num-seqs": 8}
    for name in ("chat", "chat-2"):
        assert any("--max-num-seqs 8" in words for words in observe.members(lab, name).values())
    assert lab.play().changed == []
    lab.leader.run("rm /etc/spark-vllm/deployments/chat/tuned.json")
