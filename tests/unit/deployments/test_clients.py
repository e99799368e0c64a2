"""The keys, the certificate and the files that clients get."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import Access
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import SetupSummary
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.gateway_readers import Tls
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates, keys
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.keys import named_keys
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import clients

URL = "https://192.0.2.1:8000/v1"


def targets(plan):
    return [codec.decode(SetupSummary, one) for one in plan["rollouts"]["vllm_serve"]["targets"].values()]


def test_a_shell_reads_the_env_file_as_it_was_meant_and_the_model_is_one_that_chats(pair, tmp_path):
    served = targets(pair.plan({"embed": "minilm", "chat": {"model": "qwen2.5-7b", "names": ["it's $HOME"]}}))
    trusted = clients.trust(tmp_path / "my ca.pem", tmp_path / "all.pem")
    (file := tmp_path / "sparks.env").write_text(clients.env_text(URL, "k'`id`", served, trusted))
    shown = subprocess.run(["sh", "-c", '. "$0"; env', file], capture_output=True, text=True, check=True).stdout
    env = dict(line.partition("=")[::2] for line in shown.splitlines())
    assert (env["ANTHROPIC_BASE_URL"], env["ANTHROPIC_MODEL"], env["OPENAI_MODEL"]) == (URL[:-3], "chat", "chat")
    assert env["ANTHROPIC_API_KEY"] == env["OPENAI_API_KEY"] == clients.key_in(file) == "k'`id`"
    assert env["NODE_EXTRA_CA_CERTS"] == str(tmp_path / "my ca.pem")


@pytest.mark.parametrize(("context", "answer"), [(8192, 2048), (262144, 32000)])
def test_claude_code_is_told_the_context(pair, context, answer):
    text = clients.env_text(URL, "k", targets(pair.plan(default="qwen3.5-122b", spark_max_model_len=context)), {})
    assert f"CLAUDE_CODE_MAX_CONTEXT_TOKENS={context}\nexport CLAUDE_CODE_MAX_OUTPUT_TOKENS={answer}\n" in text


def test_the_url_has_the_address_that_the_gateway_listens_on():
    assert clients.base_url("::1", 8000, "192.0.2.1") == "http://[::1]:8000/v1"
    assert clients.base_url("0.0.0.0", 8000, "192.0.2.1", has_tls=True) == URL


@pytest.mark.parametrize(("model", "state"), [("qwen3.5-122b", "on"), ("gpt2", "off")])
def test_a_runs_end_says_whether_tool_calling_is_on(pair, model, state):
    lines = clients.closing(URL, targets(pair.plan(default=model)), [Path("/sparks.env")], is_written=True)
    assert f": tool calling {state}" in "".join(lines)


def test_the_closing_example_fits_a_short_context(pair):
    served = targets(pair.plan(default="qwen2.5-7b", spark_max_model_len=128))
    *_, example = clients.closing(URL, served, [Path("/sparks.env")], is_written=True)
    assert json.loads(shlex.split(example)[-1])["max_tokens"] == 32


def test_a_key_lasts_as_long_as_its_name():
    keys = named_keys(Access({"laptop": "one", "guest": "two"}), ["laptop", "phone"], lambda name: "")
    assert (list(keys), keys["laptop"]) == (["laptop", "phone"], "one")
    assert named_keys(Access(keys), ["guest"], lambda name: "")["guest"] not in ("two", keys["phone"])


def test_the_ca_outlasts_a_new_address_and_a_time_without_tls(tmp_path):
    def with_tls(held, mode, address):
        return keys.with_tls(held, Tls(mode), keys.ServerNames([address], [], []), tmp_path)

    first = with_tls(Access(), "auto", "192.168.1.1")
    assert with_tls(with_tls(first, "off", "192.168.1.1"), "auto", "192.168.1.1") == first
    moved = with_tls(first, "auto", "192.168.1.9")
    assert (moved.authority == first.authority, moved.certificate == first.certificate) == (True, False)
    assert certificates.is_signed_by(moved.certificate, first.authority)
