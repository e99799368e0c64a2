"""An owner who retrains into the folder that is served."""

import pytest

from lab import client, demo, observe, states

pytestmark = pytest.mark.release

MINE = "/srv/models/mine"
STORED = "/var/lib/spark-vllm/models/mine-*/model.safetensors"
# Writes over the file, as `cp` does. Swapped embeddings swap those tokens in the answer.
TRAIN = f"""
import shutil, sys
from pathlib import Path
from safetensors.numpy import load_file, save
source, folder = min(Path("/var/lib/spark-vllm/models").glob("*--gpt2-*")), Path("{MINE}")
folder.mkdir(parents=True, exist_ok=True)
for name in ("config.json", "merges.txt", "tokenizer.json", "vocab.json"):
    shutil.copy2(source / name, folder)
weights = load_file(source / "model.safetensors")
if sys.argv[1] == "better":
    weights["wte.weight"][[11, 13, 257, 262]] = weights["wte.weight"][[13, 11, 262, 257]]
if sys.argv[1] == "diverged":
    weights["h.1.mlp.c_fc.weight"][0, 0] = float("nan")
(folder / "model.safetensors").write_bytes(save(weights, {{"format": "pt"}}))
"""


def train(lab, how):
    lab.leader.run(f"{observe.PYTHON} - {how} && chmod -R a+rX {MINE}", stdin=TRAIN)


def text(lab):
    return client.complete(lab, demo.PROMPT, 12)


def link(lab):
    """Make the stored weights a hard link to the owner's, as earlier releases did, and return their path."""
    same = f'[ "$(stat -c %y $each)" = "$(stat -c %y {MINE}/model.safetensors)" ]'
    stored = lab.leader.output(f"for each in {STORED}; do if {same}; then echo $each; fi; done")
    lab.leader.run(f"ln -f {MINE}/model.safetensors {stored}")
    return stored


@pytest.fixture
def first(lab):
    lab.write_inventory({**states.PIPELINE, "spark_model": MINE})
    train(lab, "first")
    lab.play()
    return text(lab)


def test_links_to_the_owners_files_are_undone_while_the_model_serves(lab, first):
    assert lab.leader.output(f"stat -c %h {MINE}/* | sort -u") == "1"
    stored, follower = link(lab), lab["spark-02"]
    follower.run(f"ln -f {stored} /srv/kept.safetensors")
    before = observe.services(lab), observe.files(lab.leader, MINE)

    mended = lab.play()
    assert sorted(host for host, _ in mended.changed) == ["spark-01", "spark-02"]
    assert [node.output(f"stat -c '%h %U' {stored}") for node in lab.nodes] == ["1 spark-vllm"] * 2
    assert lab.play().changed == []
    assert (observe.services(lab), observe.files(lab.leader, MINE), text(lab)) == (*before, first)
    follower.run("rm /srv/kept.safetensors")


def test_weights_that_were_overwritten_through_a_link_show_in_status_and_come_back_from_the_follower(lab, first):
    link(lab)
    train(lab, "better")
    seen = lab.play(tags="status,doctor", ok=False)
    assert "Health    damaged" in seen.stdout
    assert "The doctor found model-files-bad" in seen.stdout

    lab.play()
    assert text(lab) != first
    lab.play(tags="rollback")
    assert text(lab) == first


def test_a_retraining_that_diverged_ends_red_with_the_old_weights_serving(lab, first):
    train(lab, "diverged")
    (message,) = lab.play(ok=False).failures
    assert "[answers-not-finite]" in message
    assert "The last set-up serves again." in message
    assert text(lab) == first
