"""Values that -e cuts at a space, under the real ansible-playbook."""

import json
import shlex

import pytest

from lab import fit
from lab.host import run


@pytest.fixture
def ask(tmp_path):
    model = fit.stand_in(tmp_path, "qwen2.5-7b")

    def asked(*words):
        common = "-e", f"spark_model={model} spark_fit_nodes=1", "-e", "mine=some words"
        done = run(*fit.from_clone(), *common, *words, cwd=tmp_path, check=False)
        return done, json.loads((tmp_path / "sparks-fit.json").read_text())

    return asked


def advice(report):
    return [shlex.split(one["evidence"].partition("Write: ")[2]) for one in report["findings"]]


@pytest.mark.parametrize(
    "flags",
    [
        "--enforce-eager --max-model-len 4096",
        "--enforce-eager --max-model-len=4096",
        """--max-model-len 4096 --override-generation-config '{"top_k": 5}'""",
    ],
)
def test_flags_that_were_cut_off_stop_the_run_with_a_quoting_that_works(ask, flags):
    done, report = ask("-e", f"vllm_serve_args={flags} spark_executor=native")
    assert (done.returncode, report["deployments"]) == (2, {})
    (words,) = advice(report)
    done, report = ask(*words)
    assert (done.returncode, report["deployments"]["default"]["max_model_len"]) == (0, 4096)
    assert flags.replace("=4096", "") in done.stdout.replace("=4096", "")


def test_any_variable_is_noticed_and_no_secret_is_shown(ask):
    cut = ["vllm_serve_keys=laptop, guest", "spark_max_model_len = 4096", "vllm_serve_api_key=open sesame"]
    cut.append("vllm_serve_tls={cert: a.crt, key: sesame}")
    done, report = ask(*(word for text in cut for word in ("-e", text)))
    assert advice(report) == [
        ["-e", "vllm_serve_keys='laptop, guest'"],
        ["-e", "spark_max_model_len=4096"],
        ["-e", "vllm_serve_api_key='...'"],
        ["-e", "vllm_serve_tls='...'"],
    ]
    assert (done.returncode, "sesame" in done.stdout + done.stderr) == (2, False)
