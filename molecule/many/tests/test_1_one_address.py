"""What the people who share a cluster see, and what a stranger does."""

import json
import re
import shlex
import sys
import time

import openai
import pytest

from lab import checkout, client, host, observe, prometheus, states, wait_for

TEXTS = ["A cable carries two rails.", "Grüße aus Köln, 你好"]
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
OWNERS_HAPROXY = """
defaults
    mode http
    timeout client 5s
frontend mine
    bind 127.0.0.1:8404
    http-request return status 200 content-type text/plain string mine
"""
# It is told nothing but what the env file sets.
SDKS = f"""
import json, os, anthropic, openai
one, other, question = openai.OpenAI(), anthropic.Anthropic(), dict(messages={QUESTION}, max_tokens=12)
chat = one.chat.completions.create(model=os.environ["OPENAI_MODEL"], temperature=0, **question)
with other.messages.stream(model=os.environ["ANTHROPIC_MODEL"], extra_body=dict(temperature=0), **question) as stream:
    message = stream.get_final_message()
vectors = one.embeddings.create(model="all-MiniLM-L6-v2", input={TEXTS})
tokens = chat.usage.total_tokens + message.usage.input_tokens + message.usage.output_tokens + vectors.usage.total_tokens
texts = chat.choices[0].message.content, message.content[0].text
print(json.dumps([*texts, [vector.embedding for vector in vectors.data], tokens]))
"""
REFERENCE = f"""
import json, sys, torch
from transformers import AutoModel, AutoTokenizer
tokenizer, model = AutoTokenizer.from_pretrained(sys.argv[1]), AutoModel.from_pretrained(sys.argv[1])
means = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in {TEXTS}]
print(json.dumps(torch.nn.functional.normalize(torch.cat(means)).tolist()))
"""


def owners_haproxy(lab):
    return lab.leader.output(
        "systemctl show --property=InvocationID,UnitFileState haproxy; cat /etc/haproxy/*.cfg; curl -sS 127.0.0.1:8404"
    )


@pytest.fixture(scope="module", autouse=True)
def first_run(lab):
    lab.leader.write("/etc/haproxy/haproxy.cfg", OWNERS_HAPROXY)
    lab.leader.run("systemctl enable --now haproxy")
    before = owners_haproxy(lab)
    lab.write_inventory(states.shared())
    yield lab.play()
    assert owners_haproxy(lab) == before
    lab.leader.run("systemctl disable --now haproxy")


def test_the_run_ends_with_what_serves_and_examples_that_work(lab, first_run):
    assert "Model  chat: tool calling off" in first_run.stdout
    chat, embed = (
        json.loads(host.run("env", "no_proxy=*", "sh", "-c", line, cwd=host.ROOT).stdout)
        for line in first_run.stdout.splitlines()
        if " && curl " in line
    )
    assert (bool(chat["choices"][0]["message"]["content"]), len(embed["data"][0]["embedding"])) == (True, 384)


def test_both_sdks_need_the_env_file_alone_and_the_vectors_are_those_of_transformers(lab):
    assert client.settings(lab, "laptop")["OPENAI_BASE_URL"] == f"https://{lab.leader.address}:8000/v1"
    script = f'. ./sparks-laptop.env && exec {sys.executable} -c "$0"'
    chat, message, vectors, tokens = json.loads(host.run("env", "-i", "sh", "-c", script, SDKS, cwd=lab.folder).stdout)
    assert "Paris" in chat
    assert message == chat

    command = f"HF_HUB_OFFLINE=1 {observe.PYTHON} -c {shlex.quote(REFERENCE)} /var/lib/spark-vllm/models/*all-MiniLM*"
    expected = json.loads(lab["spark-02"].output(command, user="spark-vllm"))
    assert vectors == [pytest.approx(vector, abs=1e-5) for vector in expected]

    used = observe.status(lab)["usage"]["laptop"]
    assert (used["requests"], used["prompt_tokens"] + used["completion_tokens"]) == (3, tokens)
    for node in lab.nodes:
        written = "journalctl --all; grep -ra '' /var/lib/spark-vllm/logs /run/spark-vllm/deployments; true"
        assert TEXTS[0] not in node.run(written).stdout


def test_the_list_an_unknown_model_and_a_wrong_key(lab):
    with client.connect(lab) as server:
        names = {model.id for model in server.models.list()}
        with pytest.raises(openai.NotFoundError, match=r"`gpt-4` does not exist\. The models are: chat, .*embed"):
            server.chat.completions.create(model="gpt-4", messages=QUESTION)
        with pytest.raises(openai.AuthenticationError, match="key is wrong"):
            server.with_options(api_key="another").models.list()
    assert names >= {"chat", "embed", "SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"}


def test_a_third_machine_reaches_only_the_gateway_also_with_a_route_to_the_rails(lab):
    outsider, follower = lab["outsider"], lab["spark-02"]
    listening = {node.name: re.findall(r"(\S+):(\d+) ", node.output("ss -Hltn")) for node in lab.nodes}
    ports = {port for found in listening.values() for _, port in found}
    (rail,) = {address for address, port in listening["spark-02"] if port.startswith("280")}
    assert len(observe.open_ports(lab.leader, rail, range(28000, 28010))) == 4
    outsider.run(f"ip route replace {rail} via {follower.address}")
    found = [observe.open_ports(outsider, address, ports) for address in (lab.leader.address, follower.address, rail)]
    assert found == [{22, 8000}, {22}, {22}]


def test_a_guest_can_neither_freeze_a_model_nor_manage_it(lab):
    with client.connect(lab, "guest") as guest:
        with pytest.raises(openai.BadRequestError, match="more than 2048 sequences"):
            guest.completions.create(model="chat", prompt=["A"] * 1024, n=16384, max_tokens=1)
        with pytest.raises(openai.PermissionDeniedError, match="main key"):
            guest.post(str(guest.base_url.join("/scale_elastic_ep")), body={}, cast_to=object)
        assert guest.completions.create(model="chat", prompt="A", max_tokens=1).choices


def idle_status(lab):
    status = observe.status(lab)
    loads = [status["deployments"][name]["load"] for name in ("chat", "chat-2")]
    return not any(load["running"] or load["waiting"] for load in loads) and status


def test_a_new_router_and_a_revoked_key_leave_anothers_stream_running_and_hanging_up_stops_the_work(lab, tmp_path):
    before = [observe.members(lab, name) for name in ("chat", "chat-2", "embed")]
    (old_router,) = observe.processes(lab.leader, "_router.server")
    later = checkout.copy(tmp_path)
    with (later / "plugins/module_utils/_router/server.py").open("a") as source:
        source.write("# A later release.\n")
    with client.connect(lab, "guest") as guest, client.connect(lab, "laptop") as laptop:
        assert guest.models.list()
        # Many minutes of work.
        prompts, more = [f"Story {number}:" for number in range(300)], {"ignore_eos": True}
        with laptop.completions.create(model="chat", prompt=prompts, max_tokens=50, stream=True, extra_body=more) as s:
            next(s)
            lab.play(later / "site.yml", cwd=later, tags="vllm_serve", variables={"vllm_serve_keys": ["laptop"]})
            revoked_at = time.monotonic()
            with pytest.raises(openai.AuthenticationError, match="revoked"):
                guest.models.list()
            assert any(time.monotonic() > revoked_at + 3 for _ in s)
            assert len(observe.processes(lab.leader, "_router.server")) == 2
    assert not lab.inventory.with_name("sparks-guest.env").exists()
    used = wait_for(lambda: idle_status(lab), "vLLM to drop the prompts", 20)["usage"]["laptop"]
    assert (used["requests"], used["prompt_tokens"] > 900, used["completion_tokens"] > 50) == (4, True, True)
    wait_for(lambda: old_router not in observe.processes(lab.leader, "_router.server"), "the old router to end", 40)
    assert len(lab.leader.output("systemctl list-units --all --plain --no-legend 'spark-router*'").splitlines()) == 1
    assert [observe.members(lab, name) for name in ("chat", "chat-2", "embed")] == before


def test_an_inventory_that_forgets_https_and_the_keys_stops_the_run(lab):
    lab.write_inventory({**states.shared(), "vllm_serve_tls": None, "vllm_serve_keys": None})
    result = lab.play(tags="vllm_serve", ok=False)
    assert result.failures == ["Stopped by tls-not-mentioned, keys-not-mentioned: see above. Nothing was changed."]
    assert result.changed == []


def test_a_run_on_the_leader_alone_revokes_a_key(lab):
    with client.connect(lab, "laptop") as laptop, client.connect(lab) as owner:
        result = lab.play(args=["--limit", "spark-01"], variables={"vllm_serve_keys": []}, ok=False)
        assert result.failures[0].startswith("Revoked the key laptop at the gateway on spark-01.")
        with pytest.raises(openai.AuthenticationError, match="revoked"):
            laptop.models.list()
        assert owner.embeddings.create(model="all-MiniLM-L6-v2", input=TEXTS).data


@pytest.mark.release
def test_monitoring_reads_each_replica_behind_https_and_restarts_none(lab):
    names = {"chat", "chat-2", "embed"}
    before = [observe.members(lab, name) for name in sorted(names)]
    lab.play(tags="vllm_serve", variables={"spark_monitoring": True})
    try:
        # Not further back, where the history has the deployments of earlier scenarios.
        for metric in ("vllm:num_requests_running", 'sparks_deployment_phase{phase="serving"}'):
            found = prometheus.query(lab.leader, f"last_over_time({metric}[20s])")
            assert {one.labels["deployment"] for one in found} == names
        assert [one.value for one in found] == [1, 1, 1]
        assert [observe.members(lab, name) for name in sorted(names)] == before
    finally:
        lab.play(tags="vllm_serve")
