"""A recipe with a chat template of its own. gpt2 has none, so it can chat only with that one."""

from functools import partial

import pytest

from lab import client, host, https_site, observe, states, vllm_cpu

RECIPE = rf"""
recipe_version: "1"
model: {vllm_cpu.MODEL}
container: vllm-node
mods: [mods/own-chat-template]
defaults: {{port: 9999, tensor_parallel: 4, max_model_len: 32}}
env: {{VLLM_RECIPES_TEXT: "{{{{ 6 * 7 }}}} 100%"}}
command: |
  vllm serve {vllm_cpu.MODEL} --host 0.0.0.0 --port {{port}} --trust-remote-code \
    -tp {{tensor_parallel}} --distributed-executor-backend ray --max-model-len {{max_model_len}} \
    --chat-template own.jinja --default-chat-template-kwargs '{{{{"asker": "Ada"}}}}'
"""
TEMPLATE = "{{ asker }} asks: {% for message in messages %}{{ message.content }}{% endfor %}"
SETTINGS = {**states.PIPELINE, "spark_model": None, "spark_max_model_len": None, "spark_recipe": "recipes/own.yaml"}


def save(lab, name, text):
    (path := lab.inventory.parent / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def prompt(lab):
    """What the model gets for one message."""
    request = {"model": "gpt2", "messages": [{"role": "user", "content": "Why?"}]}
    with client.connect(lab) as server:
        assert server.chat.completions.create(**request, max_tokens=2).usage.completion_tokens
        root = str(server.base_url).removesuffix("v1/")
        tokens = server.post(f"{root}tokenize", cast_to=object, body=request)["tokens"]
        return server.post(f"{root}detokenize", cast_to=object, body={"model": "gpt2", "tokens": tokens})["prompt"]


@pytest.fixture(autouse=True)
def recipe(lab):
    save(lab, "recipes/own.yaml", RECIPE)
    save(lab, "mods/own-chat-template/chat_template.jinja", TEMPLATE)
    lab.write_inventory(SETTINGS)


def test_a_recipe_serves_in_one_run_with_its_template_in_effect(lab):
    result = lab.play()
    assert prompt(lab) == "Ada asks: Why?"
    assert client.served(lab)["max_model_len"] == 32
    assert result.stdout.count("[recipe-taken]") == 1
    assert "Replaced: --tensor-parallel-size 4" in result.stdout
    (rank,) = observe.processes(lab["spark-02"], observe.RANK)
    main = lab["spark-02"].output(f"ps -o ppid= {rank}").strip()
    assert "VLLM_RECIPES_TEXT={{ 6 * 7 }} 100%" in lab["spark-02"].output(f"cat /proc/{main}/environ").split("\0")
    assert lab.play().changed == []


@pytest.mark.release
def test_a_pasted_line_brings_another_template_and_a_rollback_needs_neither_file(lab, tmp_path):
    oldest = {"tools": host.oldest_tools(tmp_path / "venv")}  # it templates in another way
    lab.play()
    assert lab.play(**oldest).changed == []
    save(lab, "other.jinja", "Q: {{ messages[0].content }}")
    line = f"vllm serve {vllm_cpu.MODEL} --host 0.0.0.0 --port 8000 --distributed-executor-backend mp -pp 2"
    line += " --dtype float32 --enforce-eager --max-model-len 32 --chat-template other.jinja"
    lab.write_inventory({"spark_model": None, "vllm_serve_args": line})
    lab.play(**oldest)
    assert prompt(lab) == "Q: Why?"

    lab.write_inventory(SETTINGS)
    (lab.inventory.parent / "recipes/own.yaml").unlink()
    lab.leader.run("rm -r /run/spark-vllm/files")
    lab.play(tags="rollback")
    assert prompt(lab) == "Ada asks: Why?"


@pytest.mark.release
def test_a_recipe_from_an_address_changes_only_with_an_update(lab, tmp_path):
    kept, template = lab.inventory.with_name(f"{lab.inventory.stem}-recipes.json"), tmp_path / "own.jinja"
    (tmp_path / "own.yaml").write_text(RECIPE)
    template.write_text(TEMPLATE)
    with https_site.serving(tmp_path) as site:
        lab.write_inventory({**SETTINGS, "spark_recipe": f"{site.url}/own.yaml"})
        play, update = partial(lab.play, env=site.env), {"model_sync_update": True}
        play()
        template.write_text("Q: {{ messages[0].content }}")
        assert play(variables=update, args=["--check"]).changed
        assert play().changed == []

        kept.unlink()  # as on another controller
        assert "[recipe-changed]" in play(ok=False).stdout
        assert prompt(lab) == "Ada asks: Why?"
        template.write_text("R: {{ messages[0].content }}")
        play(variables=update)
        assert prompt(lab) == "R: Why?"
    assert play().changed == []
