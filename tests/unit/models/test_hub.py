import hashlib
import json
import socket
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import download, harmony
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import fetch, web
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.assembly import (
    PART,
    FolderBusyError,
    assemble,
    staging_of,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.manifest import FileEntry
from lab.mock_hub import CONFIG, make_model

SHARD = "model-00001-of-00002.safetensors"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    asked = web.pause_after
    monkeypatch.setattr(web, "pause_after", lambda error, failures: pause if (pause := asked(error, 0)) > 1 else 0.01)


@pytest.fixture
def single(hub):
    """A model with one weight file, so that faults befall it in order."""
    return make_model(hub.root / "acme/Single", shards=1, size=5_000_000)


def test_a_model_is_known_before_any_weights_are_fetched(leader, hub, tiny):
    model = leader.resolve()
    assert model.config == CONFIG
    assert model.weight_bytes == sum(path.stat().st_size for path in tiny.glob("*.safetensors"))
    assert model.has_chat_template
    assert model.folder == f"acme--Tiny-1_5-{model.commit[:12]}"
    assert hub.requests("/storage/") == []


def test_only_what_vllm_loads_is_downloaded(leader, hub, tiny):
    assert leader.matches(leader.sync(), tiny)
    assert hub.requests("original") + hub.requests("pytorch_model") + hub.requests("README") == []


def test_a_mirror_that_lists_branches_only(leader, hub, tiny):
    hub.set_faults(lists_branches_only=True)
    assert leader.matches(leader.sync(), tiny)


def test_a_revision_is_held_with_no_network_until_an_update_is_asked_for(leader, hub, tiny):
    first = leader.sync()
    (tiny / "config.json").write_text(json.dumps({**CONFIG, "vocab_size": 1001}))
    asked = len(hub.requests())
    assert leader.resolve() == first
    assert len(hub.requests()) == asked

    fetched = len(hub.requests("/storage/"))
    second = leader.sync(model_sync_update=True)
    assert second.folder != first.folder
    assert leader.matches(second, tiny)
    assert len(hub.requests("/storage/")) == fetched, "the unchanged weights come from the first version"


@pytest.mark.parametrize(
    ("settings", "kind", "words"),
    [
        ({"spark_model": "acme/Tiyn"}, "model-not-found", "no model acme/Tiyn"),
        ({"spark_model": "acme/Tiyn", "model_sync_hf_token": "hf_a"}, "model-not-found", "no model acme/Tiyn"),
        ({"spark_model_revision": "v9"}, "model-not-found", "no revision 'v9'"),
        ({}, "model-gated", "no Hugging Face token was found"),
        ({"model_sync_hf_token": "hf_other"}, "model-gated", "has no access"),
        ({"model_sync_hf_token": "expired_1"}, "model-token-invalid", "refused the token"),
        ({"model_sync_hf_token": "hf_a\nb"}, "model-token-invalid", "other characters"),
    ],
)
def test_each_refusal_has_its_own_message(leader, hub, settings, kind, words):
    hub.set_faults(gated=["acme/Tiny-1.5"], token="hf_right")
    problem = leader.problem(**settings)
    assert problem["id"] == kind
    assert words in problem["evidence"]
    assert settings.get("model_sync_hf_token", "hf_right") not in str(problem)


def test_a_hub_that_is_down_or_busy_is_not_taken_for_a_misspelling(leader, hub):
    hub.set_faults(api=429)
    assert "HTTP 429" in leader.problem()["evidence"]
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        leader.env["HF_ENDPOINT"] = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert leader.problem()["id"] == "hub-unreachable"


def test_a_proxy_is_used_but_for_no_proxy(leader):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        leader.env["HTTP_PROXY"] = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert leader.problem()["id"] == "hub-unreachable"
        leader.env["no_proxy"] = "127.0.0.1"
        assert leader.resolve().config == CONFIG


@pytest.mark.parametrize("origin", ["variable", "controller", "login"])
def test_a_token_is_found_and_is_not_in_the_facts(leader, hub, monkeypatch, origin):
    hub.set_faults(gated=["acme/Tiny-1.5"], token="hf_right")
    (leader.home / ".cache/huggingface").mkdir(parents=True)
    (leader.home / ".cache/huggingface/token").write_text("hf_right\n" if origin == "login" else "hf_old\n")
    if origin != "login":
        monkeypatch.setenv("HF_TOKEN", "hf_right" if origin == "controller" else "hf_older")
    facts = leader.look(model_sync_hf_token="hf_right" if origin == "variable" else "")
    assert list(facts["models"]) == ["acme/Tiny-1.5@main"]
    assert "hf_right" not in json.dumps(facts)


def test_the_token_does_not_follow_a_redirect_to_another_origin(leader, hub, tiny):
    hub.set_faults(gated=["acme/Tiny-1.5"], token="hf_right")
    model = leader.resolve(model_sync_hf_token="hf_right")
    leader.download(model, "hf_right")
    assert leader.matches(model, tiny)
    assert {request["authorization"] for request in hub.requests("/storage/")} == {""}


@pytest.mark.parametrize(
    "faults", [["429", "429"], ["403", "403"], ["500"], ["stall"], ["garbage"], ["cut", "no-range"]]
)
def test_a_download_outlasts(leader, hub, single, monkeypatch, faults):
    if "stall" in faults:
        monkeypatch.setattr(download, "TIMEOUT", 0.5)
    hub.set_faults(weights=faults)
    assert leader.matches(leader.sync("acme/Single"), single)
    assert hub.faults["weights"] == []


def test_a_failed_download_shows_nothing_and_the_next_goes_on_from_there(leader, hub, single):
    model = leader.resolve("acme/Single")
    hub.set_faults(weights=["cut", *["403"] * 4])
    with pytest.raises(SparkError, match="refused: HTTP 403"):
        leader.download(model)
    assert not leader.folder(model).exists()
    leader.download(model)
    assert leader.matches(model, single)
    assert hub.requests("/storage/")[-1]["range"] == f"bytes={model.weight_bytes // 2}-{model.weight_bytes - 1}"


def test_a_damaged_part_is_fetched_afresh(leader, tiny):
    model = leader.resolve()
    staging_of(leader.folder(model)).mkdir()
    (staging_of(leader.folder(model)) / (SHARD + PART)).write_bytes(bytes(1000))
    leader.download(model)
    assert leader.matches(model, tiny)


@pytest.mark.parametrize(("fault", "words"), [("garbage", "twice with the wrong hash"), ("429", "HTTP 429")])
def test_a_download_gives_up_in_the_end(leader, hub, single, monkeypatch, fault, words):
    monkeypatch.setattr(download, "PATIENCE", 0.05)
    hub.set_faults(weights=[fault] * 100)
    with pytest.raises(SparkError, match=words):
        leader.sync("acme/Single")


def test_a_large_file_comes_in_spans(leader, hub, single, monkeypatch):
    monkeypatch.setattr(fetch, "SPAN", 2_000_000)
    assert leader.matches(leader.sync("acme/Single"), single)
    assert len(hub.requests("/storage/")) == 3


def test_a_rerun_leaves_a_running_download_alone(leader):
    model = leader.resolve()
    with assemble(leader.folder(model), model.files, print):
        assert SHARD in leader.reuse(model)["lacking"][model.folder]
        with pytest.raises(FolderBusyError):
            leader.download(model)


def test_the_harmony_vocabulary_comes_with_gpt_oss_and_gets_no_token(leader, hub, tiny):
    assert harmony.KEY not in leader.look()["models"]
    (tiny / "config.json").write_text(json.dumps({**CONFIG, "model_type": "gpt_oss"}))
    assert harmony.KEY in leader.look()["models"]

    (tiny / harmony.FILE.name).write_bytes(b"words")
    model = harmony.vocabulary(f"{hub.storage_url}/storage/acme/Tiny-1.5/")
    with pytest.raises(SparkError, match="model_sync_harmony_url"):
        leader.download(replace(model, files=[replace(harmony.FILE, size=5)]), "hf_a")
    model = replace(model, files=[FileEntry(harmony.FILE.name, 5, f"sha256:{hashlib.sha256(b'words').hexdigest()}")])
    leader.download(model, "hf_a")
    assert leader.matches(model, tiny)
    assert {request["authorization"] for request in hub.requests("tiktoken")} == {""}


@pytest.mark.parametrize("faults", [[], ["", "cut", "500", "403", "cut"], ["", "garbage"], ["", "", "no-range"]])
def test_a_large_file_comes_in_parallel_ranges(leader, hub, monkeypatch, faults):
    large = make_model(hub.root / "acme/Large", shards=1, size=20_000_000)
    monkeypatch.setattr(fetch, "RANGE", 1 << 20)
    hub.set_faults(weights=faults, rate=20_000_000)
    assert leader.matches(leader.sync("acme/Large"), large)
    assert len({request["range"] for request in hub.requests("/storage/")}) > 8


def test_ranges_are_asked_for_at_once_and_a_failure_leaves_a_beginning(leader, hub, monkeypatch):
    large = make_model(hub.root / "acme/Large", shards=1, size=20_000_000)
    model = leader.resolve("acme/Large")
    monkeypatch.setattr(fetch, "RANGE", 1 << 20)
    hub.set_faults(weights=["", *["stall"] * 7, "404"], rate=10_000_000)
    monkeypatch.setattr(download, "TIMEOUT", 1)
    with pytest.raises(SparkError, match="HTTP 404"):
        leader.download(model)
    assert len({request["range"] for request in hub.requests("/storage/")[:9]}) == 9
    (part,) = staging_of(leader.folder(model)).glob(f"*{PART}")
    assert part.read_bytes() == next(large.glob("model-*")).read_bytes()[: part.stat().st_size or 1]
    leader.download(model)
    assert leader.matches(model, large)


def test_a_server_without_ranges_is_asked_once(leader, hub, single, monkeypatch):
    monkeypatch.setattr(fetch, "RANGE", 1 << 20)
    hub.set_faults(weights=["no-range"], rate=20_000_000)
    assert leader.matches(leader.sync("acme/Single"), single)
    assert len(hub.requests("/storage/")) == 1


def test_a_repository_that_hashes_with_sha256(leader, hub, tiny):
    hub.set_faults(git_hash="sha256")
    assert leader.matches(leader.sync(), tiny)


def save_token(folder, token):
    folder.mkdir(parents=True)
    (folder / "token").write_text(token)


def test_a_stale_saved_token_holds_up_only_a_gated_model(leader, hub, tiny):
    save_token(leader.home / ".cache/huggingface", "expired_1")
    model = leader.resolve()
    leader.download(model, "expired_1")
    assert leader.matches(model, tiny)
    hub.set_faults(gated=["acme/Tiny-1.5"], token="hf_right")
    problem = leader.problem(model_sync_update=True)
    assert (problem["id"], "hf auth whoami" in problem["fix"]) == ("model-token-invalid", True)


@pytest.mark.parametrize(
    ("status", "headers", "kind", "words"),
    [
        (
            402,
            {"X-Error-Message": "You have used 10 TB of 10 TB."},
            "hub-refused",
            ["used 10 TB of 10 TB.", "allowance"],
        ),
        (403, {"X-Error-Message": "Not in this mirror"}, "hub-refused", ["Not in this mirror", "Check the spelling"]),
        (429, {"RateLimit": '"api";r=0;t=240'}, "hub-rate-limited", ["Run again in 240 s", "model_sync_hf_token"]),
    ],
)
def test_a_refusal_gives_the_servers_reason(leader, hub, status, headers, kind, words):
    hub.set_faults(api=status, headers=headers)
    problem = leader.problem()
    assert problem["id"] == kind
    assert [word for word in words if word not in problem["evidence"] + problem["fix"]] == []


def test_a_download_that_is_refused_gives_the_servers_reason(leader, hub, single):
    hub.set_faults(weights=["402"], headers={"X-Error-Message": "You have used 10 TB of 10 TB."})
    with pytest.raises(SparkError, match=r"used 10 TB of 10 TB\. The Hub's download allowance"):
        leader.sync("acme/Single")


@pytest.mark.parametrize("typed", ["acme/Tiyn-1.5", "acne/Tiny-1.5"])
def test_a_misspelling_gets_a_suggestion(leader, single, typed):
    assert leader.problem(typed)["fix"].startswith("Did you mean acme/Tiny-1.5?")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".bashrc", 'case $- in *i*) ;; *) return;; esac\nexport HF_HOME="$HOME/big disk/huggingface"  # moved\n'),
        (".profile", "DISK=~/'big disk'\nexport XDG_CACHE_HOME=${DISK}\r\n# export HF_HOME=/old\n"),
        (
            ".zshrc",
            'export HF_HUB_CACHE="$HOME/big disk/huggingface/hub"\nexport HF_TOKEN_PATH="$HF_HUB_CACHE/../token"',
        ),
        (".config/fish/config.fish", 'set -gx HF_HOME "$HOME/big disk/huggingface"'),
    ],
)
def test_a_cache_and_token_that_the_owners_shell_has_moved_are_found(leader, hub, tiny, file, text):
    hub.set_faults(gated=["acme/Tiny-1.5"], token="hf_right")
    save_token(leader.home / "big disk/huggingface", "hf_right")
    leader.own(tiny, "big disk/huggingface/hub/models--acme--Tiny-1.5/snapshots/main")
    (leader.home / file).parent.mkdir(parents=True, exist_ok=True)
    (leader.home / file).write_text(text)
    assert leader.matches(leader.sync(), tiny)
    assert hub.requests("/storage/") == []
