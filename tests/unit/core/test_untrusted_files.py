"""Whatever the service account writes, root reads on, and the owner's terminal gets only text."""

import fcntl
import getpass
import json
import os
import signal

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, jobs, records, systemd
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call, Pending
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity, status
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.activity import Usage
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Slots
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Restarts
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.output import say


def record(number):
    """Return a text that would suit each of the account's records, but for this number."""
    incident = {"time": "N", "cause": "crash", "is_start": False, "reason": ""}
    fields = {"format": 1, "total": 7, "time": "N", "latest": [incident], "keys": {"x": {"requests": "N"}}}
    return json.dumps(fields).replace('"N"', number)


def link(path):
    (target := path.with_name("elsewhere")).write_text(record("1"))
    path.symlink_to(target)


PLANTS = {
    "pipe": os.mkfifo,
    "folder": os.mkdir,
    "link": link,
    "loop": lambda path: path.symlink_to(path),
    "nested": lambda path: path.write_text("[" * 200_000),
    "large": lambda path: path.write_text(record("1") + " " * (2 << 20)),
    "later format": lambda path: path.write_text('{"format": 99}'),
    "no number": lambda path: path.write_text(record("NaN")),
    "vast number": lambda path: path.write_text(record("9" * 400)),
}


@pytest.fixture(autouse=True)
def no_hang():
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("It hangs."))
    signal.alarm(20)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def small(tmp_path):
    layout = Layout(getpass.getuser(), *(str(tmp_path / name) for name in ("opt", "data", "etc", "run")))
    deployment = Deployment(layout, "small")
    deployment.save_slots(Slots())
    deployment.logs.mkdir(parents=True)
    status.make_folder(deployment)
    return deployment


@pytest.mark.parametrize("plant", PLANTS.values(), ids=PLANTS)
def test_the_look_finds_every_deployment_and_the_sound_counts(small, plant, monkeypatch):
    monkeypatch.setattr(systemd, "show", lambda *units: {unit: {"ActiveState": "active"} for unit in units})
    activity.add_usage(small.layout, "default", {"guest": Usage(1, 2, 3)})
    for name in ("restarts", "vllm", "ray", "drain"):
        plant(small.status_folder / f"{name}.json")
    for name in ("usage/x", "small/restarts", "small/activity"):
        plant(small.layout.logs / f"{name}.json")
    facts = deployment_facts.read(small.layout, probe=True)
    own = facts.deployments["small"]
    assert (own.vllm.is_active, own.restarts, own.incidents, own.last_hour) == (True, Restarts(), [], activity.Hour())
    assert facts.usage == {"guest": Usage(1, 2, 3)}
    status.clear_restarts(small)


def test_a_flood_of_keys_or_incidents_is_cut_short(small):
    activity.add_usage(small.layout, "default", {"guest": Usage(1)})
    activity.add_usage(small.layout, "flood", {f"k{number}": Usage() for number in range(5000)})
    incident = {"time": 1, "cause": "crash", "is_start": False, "reason": ""}
    (small.logs / "restarts.json").write_text(json.dumps({"format": 1, "latest": [incident] * 5000}))
    assert (list(activity.read_usage(small.layout)), len(status.incidents(small).latest)) == (["guest"], 20)


@pytest.mark.parametrize(
    ("kind", "flaw"), [("pipe", "not a regular file"), ("link", "not a regular file"), ("nested", "nested too deeply")]
)
def test_a_record_that_a_run_needs_is_named_as_damaged(tmp_path, kind, flaw):
    PLANTS[kind](path := tmp_path / "release.json")
    with pytest.raises(records.DamagedFileError, match=flaw):
        records.load(path, Restarts, 1)


def test_a_pipe_reads_as_nothing_and_is_written_over(tmp_path):
    os.mkfifo(path := tmp_path / "vllm.json")
    path.chmod(0o644)
    assert (files.read(path), files.tail(path), files.write(path, "new"), files.read(path)) == ("", "", True, "new")


def test_a_jobs_progress_is_of_bounded_length(small, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "FOLDER", tmp_path)
    monkeypatch.setattr(jobs, "_start", lambda *_: files.write(tmp_path / "job/progress", "x" * (1 << 20)))
    monkeypatch.setattr(systemd, "is_running", lambda unit: True)
    with pytest.raises(Pending) as pending:
        jobs.follow(Call(small.layout, "run"), "job", "program", None, str, wait=0)
    assert len(pending.value.progress) == 65536


def test_a_lock_that_is_never_given_back_is_an_error(small, monkeypatch):
    monkeypatch.setattr(files, "LOCK_PATIENCE_S", 0.1, raising=False)
    fcntl.flock(held := os.open(small.folder, os.O_RDONLY), fcntl.LOCK_SH)
    with pytest.raises(SparkError, match="locked for"), small.locked():
        pass
    os.close(held)


def test_escape_codes_are_spelt_out(capsys):
    say("Grüße\n\x1b]0;title\x07 \x9b2J\r\u202e")
    assert capsys.readouterr().out == "Grüße\n\\x1b]0;title\\x07 \\x9b2J\\r\\u202e\n"
