"""Two runs at once: their leases, and their traces of the cables."""

import os
import subprocess
import sys
import tempfile
import time

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import lease
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric import cables, rails
from lab import wait_for
from lab.host import ROOT

# It ends once its input is closed.
RUN = """
import subprocess, sys
from pathlib import Path
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import lease
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import controller
run, path = controller.run_id(), Path(sys.argv[1])
lease.take(run, path=path, is_shared=True)
renewal = lease.renewal_command(run, path)
controller.repeat_during_run(run, lambda: bool(subprocess.check_output(renewal, shell=True)), 0.05)
sys.stdin.read()
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


def test_runs_with_the_leader_share_a_follower_and_one_without_it_shares_nothing(path):
    assert [lease.take(run, path=path, is_shared=True) for run in ("winner", "loser")] == [None, None]
    subprocess.run(lease.release_command("loser", path), shell=True, check=True)
    assert lease.take("limited", path=path).run == "winner"
    assert (lease.other_holder("check", path).run, lease.other_holder("winner", path)) == ("winner", None)
    assert lease.take("limited", instead_of="winner", path=path) is None
    assert lease.take("whole", path=path, is_shared=True).run == "limited"


def test_only_root_can_hold_up_the_lease(path):
    lease.take("one", path=path)
    assert path.with_suffix(".lock").stat().st_mode & 0o777 == 0o600


def test_a_lease_is_renewed_while_its_run_lives_and_no_longer(path):
    command, env = [sys.executable, "-c", RUN, path], {**os.environ, "PYTHONPATH": str(ROOT / "collections")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as run:
        (held,) = wait_for(lambda: list(path.parent.glob("run*.json")), "the lease", 60, 0.02)
        for _ in range(2):
            os.utime(held, (1, 1))
            wait_for(lambda: held.stat().st_mtime > 1, "a renewal", 20, 0.02)
        assert lease.take("other", path=path).run.startswith(f"{run.pid}@")
        run.communicate(timeout=20)
    time.sleep(1)
    os.utime(held, (1, 1))
    time.sleep(0.5)
    assert lease.take("other", path=path) is None


def test_a_renewal_leaves_the_lease_of_another_run_alone(path):
    lease.take("11@host", path=path)
    os.utime(path, (1, 1))
    said = subprocess.check_output(lease.renewal_command("1@host", path), shell=True)
    assert (said, path.stat().st_mtime) == (b"", 1)


def test_two_runs_trace_the_cables_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(rails, "read_states", dict)
    monkeypatch.setattr(rails, "read_rails", lambda states: [])
    monkeypatch.setattr(rails, "carriers", list)
    calls = [Call(Layout(), run) for run in ("check", "real")]
    for call in calls:
        cables.trace(call, cables.TraceRequest("started", "a"))
    assert [cables.trace(call, cables.TraceRequest("stopped", "a")).survey for call in calls] == [cables.Survey()] * 2
