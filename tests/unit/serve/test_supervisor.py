"""The supervisors' own loops, over loopback, with a clock that skips."""

import os
import shutil
import subprocess

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets, status
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import heartbeat
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Cause, Failure
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Heartbeat
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from lab import wait_for


def reason(node):
    return str(node.restarts.failure or "")


def test_an_idle_server_is_left_alone_and_a_hang_is_caught_within_three_minutes(cluster):
    cluster.serve("one", "a")
    cluster.clock.skip(320)
    assert cluster.a.restarts.total == 0

    (cluster.a.home / "hangs").touch()
    cluster.clock.skip(100)
    assert cluster.a.restarts.total == 0
    cluster.clock.skip(80)
    assert "no token for 150 s" in wait_for(lambda: reason(cluster.a), "the watchdog", 10)
    assert status.incidents(cluster.a.deployment).counts == {"stall": 1}


def test_a_load_that_shows_nothing_is_given_up(cluster):
    cluster.a.set_policy(load_stall_seconds=60)
    (cluster.a.home / "loads-for-ever").touch()
    cluster.store("one", "a")
    cluster.a.begin("one")
    assert "no progress for 60 s" in cluster.until(lambda: reason(cluster.a), step=5)


@pytest.mark.parametrize(("unit", "is_progress"), [("spark-vllm", True), ("spark-job-release", False)])
def test_a_compiler_is_progress_only_in_the_servers_own_cgroup(cluster, tmp_path, unit, is_progress):
    cluster.serve("one", "a")
    with subprocess.Popen([shutil.copy(shutil.which("sh"), tmp_path / "cc1plus"), "-c", "kill -STOP $$"]) as compiler:
        try:
            cluster.add_process(compiler.pid, f"0::/system.slice/{unit}.service\n")
            (cluster.a.home / "hangs").touch()
            cluster.clock.skip(200)
            assert (cluster.a.restarts.total == 0) if is_progress else cluster.until(lambda: reason(cluster.a))
        finally:
            compiler.kill()


@pytest.mark.parametrize(("fault", "said"), [("stalls", "no progress for 60 s"), ("eats", "[uma-host-wedge]")])
def test_a_compile_of_the_attention_that_stalls_or_takes_the_last_memory_leads_to_triton(
    cluster, tmp_path, fault, said
):
    cluster.a.set_policy(load_stall_seconds=60)
    cluster.a.fails(("flashinfer", "Loading weights took 1 s\nCapturing CUDA graphs", False))
    cluster.store("one", "a")
    cluster.a.begin("one")
    folder = "/cache/cached_ops/batch_prefill_with_kv_cache"
    command = [shutil.copy(shutil.which("sh"), tmp_path / "ninja"), "-c", "kill -STOP $$", "-C", folder]
    with subprocess.Popen(command) as ninja:
        try:
            cluster.add_process(ninja.pid)
            cluster.until(lambda: cluster.a.supervisor and cluster.a.supervisor.local.building and cluster.a.starts)
            cluster.free = 1000 << 20 if fault == "eats" else cluster.free
            (retry,) = cluster.until(lambda: cluster.a.slots.switch.retries, step=5)
        finally:
            ninja.kill()
    cluster.free = 100 << 30
    cluster.until(lambda: cluster.a.serves("one"))
    assert (said in retry, cluster.a.slots.safer) == (True, {"one": ["triton-attention"]})


def test_below_the_memory_floor_vllm_is_killed_and_at_the_limit_it_gives_up(cluster):
    cluster.a.set_policy(restart_limit=0)
    cluster.serve("one", "a")
    child = cluster.a.supervisor.child
    cluster.free = 1000 << 20
    wait_for(lambda: cluster.a.exits, "the supervisor to end", 10)
    assert (cluster.a.exits, cluster.a.restarts.gave_up) == ([1], True)
    assert "[uma-host-wedge]" in reason(cluster.a)
    assert status.incidents(cluster.a.deployment).counts == {"memory": 1}
    assert wait_for(child.ended, "vLLM to end", 10)


def test_a_follower_with_another_token_is_not_let_in(cluster):
    cluster.store("one", "ab")
    cluster.a.begin("one")
    cluster.until(lambda: "for b" in cluster.a.status.get("detail", ""))
    port, clock = cluster.a.deployment.active().cluster_port, cluster.clock
    beat = Heartbeat("b", "one", heartbeat.password("another", "one", of_leader=False), ready=True)
    stranger = heartbeat.dial("127.0.0.1", "127.0.0.1", port, beat, clock)
    cluster.until(lambda: stranger.closed or cluster.a.starts)
    assert cluster.a.starts == []
    assert [heartbeat.ask("127.0.0.1", port, token) for token in ("another", "token")] == ["", "one"]


def test_the_leaders_own_password_does_not_let_a_follower_in():
    beat = Heartbeat("b", "one", heartbeat.password("token", "one", of_leader=True))
    assert not heartbeat.is_genuine(beat, "token", of_leader=False)


def test_a_silent_follower_restarts_all_ranks_and_uses_up_no_restart(cluster):
    cluster.serve("one", "ab")
    cluster.b.supervisor.peers["a"].send = lambda: None
    assert "b has been silent" in cluster.until(lambda: reason(cluster.a), step=5)
    cluster.until(lambda: len(cluster.b.starts) == 2 and cluster.a.serves("one"))
    assert cluster.a.restarts.consecutive == 0


def test_a_follower_that_shuts_down_is_a_restart_that_is_told_but_no_incident(cluster):
    cluster.serve("one", "ab")
    cluster.b.supervisor.local.failure = Failure("b was stopped.", cause=Cause.STOPPED)
    cluster.until(lambda: len(cluster.a.starts) == 2 and cluster.a.serves("one"))
    assert (reason(cluster.a), cluster.a.restarts.total, cluster.a.restarts.consecutive) == ("b was stopped.", 1, 0)
    assert list(cluster.a.layout.logs.glob("incident-*")) == []
    assert status.incidents(cluster.a.supervisor.deployment).counts == {"stopped": 1}


@pytest.mark.parametrize(("cause", "listed"), [(Cause.RAY_ENDED, "crash"), (Cause.OTHER, "other")])
def test_a_followers_failure_keeps_its_cause_whatever_its_text_says(cluster, cause, listed):
    cluster.serve("one", "ab")
    cluster.b.supervisor.local.failure = Failure("It quotes [engine-stall] and [uma-host-wedge].", cause=cause)
    cluster.until(lambda: reason(cluster.a))
    assert (cluster.a.restarts.failure.cause, status.incidents(cluster.a.deployment).counts) == (cause, {listed: 1})


def test_a_follower_that_dies_restarts_all_ranks(cluster):
    cluster.serve("one", "ab")
    os.kill(cluster.b.supervisor.child.pid, 9)
    cluster.until(lambda: len(cluster.a.starts) == 2 and cluster.a.serves("one"))
    assert (cluster.a.restarts.consecutive, "vLLM on b was killed by signal 9" in reason(cluster.a)) == (1, True)
    (incident,) = status.incidents(cluster.a.supervisor.deployment).latest
    assert (incident.cause.value, incident.is_start, incident.reason) == ("crash", False, reason(cluster.a))
    assert os.path.isfile(incident.path)


@pytest.mark.parametrize("text", ["", '{"format": 2, "hang_seconds": "x", "active": 1, "id": 1}'])
def test_damaged_files_kill_no_server(cluster, text):
    cluster.serve("one", "a")
    deployment = cluster.a.deployment
    for path in (*deployment.folder.rglob("*.json"), secrets.path(deployment.layout, secrets.KEY)):
        path.unlink()
        path.write_text(text if path.suffix else "")
    cluster.clock.skip(200)
    assert (cluster.a.exits, cluster.a.status["phase"]) == ([], "serving")


def test_a_refused_key_is_no_stall(cluster):
    cluster.serve("one", "a")
    (cluster.a.home / "key").write_text("another")
    cluster.clock.skip(200)
    assert cluster.a.exits == []


def test_no_rank_starts_on_a_changed_file_and_its_repair_restarts_all(cluster):
    cluster.serve("one", "ab")
    weights = cluster.b.model / "weights"
    weights.write_text("ruined")
    cluster.clock.skip(30)
    assert cluster.a.exits == [], "what is loaded is sound"

    os.kill(cluster.a.supervisor.child.pid, 9)
    cluster.until(lambda: cluster.a.status["phase"] == "failed")
    assert f"[model-files-bad] b: {weights} is missing, or its size or time differs" in cluster.a.status["detail"]
    assert len(cluster.b.starts) == 1

    for starts in (2, 3):
        weights.write_text("mended" * starts)
        manifest.seal(cluster.b.model)
        cluster.until(lambda starts=starts: len(cluster.a.starts) == starts and cluster.a.serves("one"))


def test_a_full_disk_is_named_and_waited_out(cluster, monkeypatch):
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 0))
        cluster.store("one", "a")
        cluster.a.begin("one")
        cluster.until(lambda: "[disk-full] a: " in cluster.a.status.get("detail", ""))
        cluster.clock.skip(20)
    cluster.until(lambda: cluster.a.serves("one"))
    assert cluster.a.exits == []
