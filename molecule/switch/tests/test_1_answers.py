"""Servers that start and make tokens, and whose answers are wrong."""

import re

import openai
import pytest

from lab import client, demo, observe, states, vllm_cpu

SPOIL = """
import json, shutil, sys
from pathlib import Path
from safetensors.numpy import load_file, save_file
(source,), folder = Path("/var/lib/spark-vllm/models").glob("*--gpt2-*"), Path("/srv/models", sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name in ("merges.txt", "tokenizer.json", "vocab.json"):
    shutil.copy(source / name, folder)
(folder / "config.json").write_text(json.dumps({**json.loads((source / "config.json").read_text()), "n_layer": 2}))
whole = load_file(source / "model.safetensors")
weights = {name: each for name, each in whole.items() if name[:2] != "h." or name[:4] in ("h.0.", "h.1.")}
if folder.name == "nans":
    weights["h.1.mlp.c_fc.weight"][0, 0] = float("nan")
else:
    weights = {name: 0 * each for name, each in weights.items()}
save_file(weights, folder / "model.safetensors", {"format": "pt"})
"""
FORGETFUL = """
from vllm.v1.worker.cpu_worker import CPUWorker
execute = CPUWorker.execute_model
def forget_at_a_hit(self, step):
    if any(request.num_computed_tokens for request in step.scheduled_new_reqs):
        for cache in self.model_runner.kv_caches:
            cache.zero_()
    return execute(self, step)
CPUWorker.execute_model = forget_at_a_hit
class Extension:
    pass
"""
# So small a model calls a tool only by copying an example.
CALL = '<tool_call>{"name": "get_weather", "arguments": {"city": "Lisbon"}}</tool_call>'
TEMPLATE = (
    "{% for message in messages %}{% for _ in range(4 if tools else 0) %}"
    f"<|im_start|>user\n{{{{ message.content }}}}<|im_end|>\n<|im_start|>assistant\n{CALL}<|im_end|>\n"
    "{% endfor %}<|im_start|>user\n{{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def right(lab):
    lab.write_inventory(states.PIPELINE)
    lab.play()
    return client.complete(lab, demo.PROMPT, 12)


def spoilt(lab, name):
    lab.leader.run(f"{observe.PYTHON} - {name} && chmod -R a+rX /srv/models", stdin=SPOIL)
    return {"spark_model": f"/srv/models/{name}"}


@pytest.mark.parametrize(
    ("name", "flaw"), [("nans", "answers-not-finite"), pytest.param("zeros", "answers-flat", marks=pytest.mark.release)]
)
def test_spoilt_weights_end_red_with_the_old_model_serving(lab, right, name, flaw):
    (message,) = lab.play(variables=spoilt(lab, name), ok=False).failures
    assert message.startswith(f"vLLM started, but its answers are wrong. [{flaw}]")
    assert ("vllm_serve_judge_answers=false" in message, "The last set-up serves again." in message) == (True, True)
    assert (client.served(lab)["id"], client.complete(lab, demo.PROMPT, 12)) == (vllm_cpu.MODEL, right)


@pytest.mark.release
def test_the_setting_that_the_failure_names_overrules_it(lab, right):
    lab.play(variables={**spoilt(lab, "nans"), "vllm_serve_judge_answers": False})
    assert client.complete(lab, demo.PROMPT, 4) == "!!!!"


@pytest.mark.release
def test_a_chat_model_with_drafts_passes_and_its_refusal_of_min_p_reaches_a_stream(lab, right):
    lab.leader.write("/srv/calls.jinja", TEMPLATE)
    tools = {"enable-auto-tool-choice": True, "tool-call-parser": "hermes", "chat-template": "/srv/calls.jinja"}
    drafts = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 3}
    settings = {"spark_model": vllm_cpu.CHAT_MODEL, "spark_speculation": drafts, "spark_max_model_len": 1024}
    lab.write_inventory(states.with_arguments(settings, **tools), hosts=["spark-01"])
    said = lab.play().stdout
    print(*re.findall(r"agreed with .*|\[[\w-]+-missed\].*", said))
    assert re.search(r"agreed with a fresh prefill of 890 tokens to 0\.\d% \(\d{3} cached\), called a tool", said)
    asked = {"model": vllm_cpu.CHAT_MODEL, "stream": True, "extra_body": {"min_p": 0.1}}
    with client.connect(lab) as server:
        for create, prompt in (
            (server.responses.create, {"input": "Hello"}),
            (server.chat.completions.create, {"messages": [{"role": "user", "content": "Hello"}]}),
        ):
            with pytest.raises(openai.APIError, match="min_p and logit_bias"):
                list(create(**asked, **prompt))


@pytest.mark.release
def test_a_cache_that_forgets_is_caught_and_turned_off(lab, right):
    """Not with the other tests' model, for which that choice would be remembered."""
    lab.leader.write("/srv/plugins/forgetful.py", FORGETFUL)
    env = {**lab.variables()["vllm_serve_env"], "PYTHONPATH": "/srv/plugins"}
    settings = {"spark_model": vllm_cpu.CHAT_MODEL, "spark_max_model_len": 320, "vllm_serve_env": env}
    extension = {"worker-extension-cls": "forgetful.Extension"}
    lab.write_inventory(states.with_arguments(settings, **extension), hosts=["spark-01"])
    said = lab.play().stdout
    print(*re.findall(r"by \d+% of the probability.*?\d%", said))
    assert re.search(r"tried again without the prefix cache\. .*\[answers-inconsistent\]", said)
    assert re.search(r"agreed with a fresh prefill of 250 tokens to 0\.\d% \(0 cached\)", said)
