"""Nodes as 0.2.0 left them, with HTTPS, a named key and a model from a folder. The tests build on each other."""

import pytest

from lab import client, demo, observe, releases, states, vllm_cpu

FOLDER = "/srv/upgraded"
SERVED = {**states.NATIVE, "spark_model": FOLDER, "vllm_serve_tls": "auto", "vllm_serve_keys": ["guest"]}
EARLIER = {**SERVED, "spark_model": vllm_cpu.MODEL, "spark_hosts": "spark-01", "spark_max_model_len": 48}
MODELS = "/var/lib/spark-vllm/models"


def what_clients_have(lab):
    keys = [client.settings(lab, name)["OPENAI_API_KEY"] for name in ("", "guest")]
    return keys, (lab.folder / "sparks-ca.pem").read_text()


def stored(lab):
    return [
        node.output(f"cd {MODELS}; find . -name '*.safetensors' -printf '%p %s %T@\\n' | sort") for node in lab.nodes
    ]


def links(lab):
    return int(lab.leader.output(f"stat --format=%h {FOLDER}/model.safetensors"))


@pytest.fixture(scope="module")
def before(lab, tmp_path_factory):
    """Gives the text, what clients have, and the stored weights."""
    old = releases.go_back_to(lab, "0.2.0", tmp_path_factory.mktemp("release"))
    lab.write_inventory(EARLIER)
    lab.play(old / "site.yml", cwd=old)
    (source,) = lab.leader.output(f"ls -d {MODELS}/openai-community--gpt2*").split()
    lab.leader.run(f"rm -rf {FOLDER}; mkdir -p {FOLDER}; cp {source}/* {FOLDER}; chmod -R a+rX {FOLDER}")
    lab.write_inventory(SERVED)
    lab.play(old / "site.yml", cwd=old)
    assert links(lab) == 2
    return client.complete(lab, demo.PROMPT), what_clients_have(lab), stored(lab)


def test_status_reads_them(lab, before):
    assert observe.status(lab)["health"] == "serving"


def test_the_upgrade_keeps_the_keys_the_ca_and_the_models_and_unlinks_the_owners_file(lab, before):
    lab.play()
    assert (client.complete(lab, demo.PROMPT), what_clients_have(lab), stored(lab)) == before
    with client.connect(lab, "guest") as guest:
        assert guest.models.list().data
    assert (links(lab), len(observe.processes(lab.leader, "_runtime.router|_router.server"))) == (1, 1)
    assert lab.play().changed == []


def test_rollback_goes_where_that_release_would_have_gone(lab, before):
    lab.play(tags="rollback")
    assert (client.served(lab)["max_model_len"], client.complete(lab, demo.PROMPT)) == (48, before[0])
    assert what_clients_have(lab) == before[1]
