import re

from lab import client, observe, states, vllm_cpu

MODELS = "/var/lib/spark-vllm/models"


def ranks(lab):
    """Each node's rank, from the title of its worker."""
    titles = {node.name: " ".join(observe.processes(node, "^VLLM::Worker_TP").values()) for node in lab.nodes}
    return {name: int(re.search(r"_TP(\d)", title)[1]) for name, title in titles.items() if title}


def test_three_nodes_serve_one_model_and_the_fourth_nothing(lab):
    settings = {"spark_model": vllm_cpu.CHAT_MODEL, "spark_max_model_len": 64, "spark_executor": "native"}
    lab.write_inventory({**settings, "spark_hosts": "spark-01,spark-02,spark-03"})
    lab.play()
    assert ranks(lab) == {"spark-01": 0, "spark-03": 1, "spark-02": 2}
    assert "Paris" in client.complete(lab, "The capital of France is", 8)
    assert not observe.files(lab["spark-04"], MODELS)
    assert lab.play().changed == []


def test_all_four_serve_in_cable_order(lab):
    lab.write_inventory(states.NATIVE)
    lab.play()
    assert ranks(lab) == {"spark-01": 0, "spark-03": 1, "spark-02": 2, "spark-04": 3}
    assert len({node.output(f"sha256sum {MODELS}/*--gpt2-*/model.safetensors") for node in lab.nodes}) == 1
    assert client.complete(lab, "One, two, three, four,", 2) == " five,"
