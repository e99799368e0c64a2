"""Changes to a cluster that serves."""

import time

import pytest

from lab import ROOT, Lab, checkout, client, demo, host, inventory, observe, states
from lab.node import LOGIN
from lab.vllm_cpu import CHAT_MODEL

MODELS = "/var/lib/spark-vllm/models"


@pytest.fixture(scope="module", autouse=True)
def right(lab: Lab) -> str:
    """The text under Ray and tensor parallelism, which the first run has held against transformers."""
    return client.complete(lab, demo.PROMPT)


def built(lab: Lab) -> list[list[str]]:
    kept = "/opt/spark-vllm/releases/*/release.json", "/var/lib/spark-vllm/jobs/release.log", MODELS
    return [observe.files(node, *kept) for node in lab.nodes]


def test_nine_heads_are_refused_two_ranks_before_any_weights_are_fetched(lab: Lab) -> None:
    before = observe.services(lab)
    result = lab.play(variables={"spark_model": CHAT_MODEL, "spark_tensor_parallel_size": 2}, ok=False)
    assert "9 attention heads" in result.stdout
    assert result.changed == []
    assert not [line for node in lab.nodes for line in observe.files(node, MODELS) if "smollm" in line.lower()]
    assert observe.services(lab) == before


def test_the_old_model_answers_until_the_new_files_are_in_place_and_then_one_node_chats(lab: Lab) -> None:
    lab.write_inventory({"spark_model": CHAT_MODEL, "spark_max_model_len": 64}, hosts=["spark-01"])
    answers = 0
    run = lab.launch()
    while run.alive and client.try_to_complete(lab, demo.PROMPT, 1):
        answers += 1
        time.sleep(2)
    at_first_refusal = observe.files(lab.leader, MODELS)
    result = run.wait()
    assert result.rc == 0, result.stdout
    assert answers > 0
    assert "[node-removed] spark-02 served here" in result.stdout
    new_files = observe.files(lab.leader, str(client.served(lab)["root"]))
    assert any(".safetensors " in line for line in new_files)
    assert set(new_files) <= set(at_first_refusal)

    with client.connect(lab) as server:
        answer = server.chat.completions.create(
            model=CHAT_MODEL.partition("/")[2],
            messages=[{"role": "user", "content": "What is the capital of France?"}],
            max_tokens=16,
            temperature=0,
        )
    assert "Paris" in str(answer.choices[0].message.content)
    assert not observe.processes(lab.leader, "raylet/raylet ")


def test_an_owner_on_the_leader_with_no_ansible_no_known_hosts_and_a_sudo_password(lab: Lab) -> None:
    lab.write_inventory(states.BUSY)
    before = built(lab)
    clone = f"/home/{LOGIN}/clone"
    checkout.copy(lab.leader.path(clone))
    patches = [patch.replace(str(ROOT), clone) for patch in lab.variables()["vllm_build_patches"]]
    settings = inventory.shared(lab.variables() | states.BUSY | {"vllm_build_patches": patches})
    lab.leader.write(f"{clone}/sparks.ini", f"[leader]\nspark-01\n[followers]\nspark-02\n{settings}")
    lab.leader.write(f"/home/{LOGIN}/.ssh/id_ed25519", host.ssh_key().read_text(), 0o600)
    lab.leader.run(f"chown -R {LOGIN}: /home/{LOGIN} && rm -f /home/{LOGIN}/.ssh/known_hosts")
    for node in lab.nodes:
        node.sudo_password(True)
    try:
        status, output = lab.leader.terminal("cd clone && ./run -K")
    finally:
        for node in lab.nodes:
            node.sudo_password(False)

    assert status == 0, output
    assert "Ansible is missing" in output
    known = [name for name in lab.spec.sparks if lab.leader.output(f"ssh-keygen -F {name}; true", user=LOGIN)]
    assert known == ["spark-02"]
    written = lab.leader.host.file(f"{clone}/sparks.env")
    assert (written.user, written.mode) == (LOGIN, 0o600)
    assert client.settings(lab)["OPENAI_API_KEY"] in written.content_string
    assert client.served(lab)["id"] == "gpt2"
    assert built(lab) == before


def test_a_run_from_another_machine_finds_nothing_to_restart(lab: Lab, right: str) -> None:
    before = observe.services(lab)
    lab.play()
    assert observe.services(lab) == before
    assert client.complete(lab, demo.PROMPT) == right
