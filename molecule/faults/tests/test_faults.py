"""Each fault must end in a right completion. The times are printed, for docs/operating.md.

Those marked `release` are covered in every run by tests/unit/serve/test_supervisor.py, with a clock of its own.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import client, demo, observe, prometheus, states, wait_for

HANG_S = 10
SETTINGS = {
    **states.BUSY,
    "vllm_serve_hang_seconds": HANG_S,
    "vllm_serve_peer_seconds": 10,
    "vllm_serve_restart_delay_seconds": 0,
    "vllm_serve_restart_limit": 20,
    "spark_monitoring": True,
}


@pytest.fixture(autouse=True)
def settings(lab):
    lab.write_inventory(SETTINGS)


def ask(lab):
    return client.try_to_complete(lab, demo.PROMPT, 8)


@pytest.fixture(scope="module")
def right(lab):
    """The completion, from before the first fault."""
    lab.write_inventory(SETTINGS)
    lab.play()
    return wait_for(lambda: ask(lab), "a completion")


@pytest.fixture
def recovers(lab, right, capsys):
    """Call it after the fault. Returns the server's own account of what happened."""
    before, start = worker(lab), time.monotonic()

    def wait(began=start):
        wait_for(lambda: worker(lab) not in (None, before), "a new worker", 400, interval=1)
        assert wait_for(lambda: ask(lab), "a completion", 400, interval=1) == right
        with capsys.disabled():
            print(f" recovered after {time.monotonic() - began:.0f} s ", end="")
        status = wait_for(lambda: (now := observe.status(lab))["health"] == "serving" and now, "status to agree")
        return status["restarts"]

    return wait


def worker(lab):
    """The follower's rank, told from one of an earlier boot."""
    follower = lab["spark-02"]
    return next(((follower.pid, pid) for pid in observe.processes(follower, observe.RANK)), None)


def restarts_for(lab, cause):
    (found,) = prometheus.query(lab.leader, f'sparks_deployment_restarts_total{{cause="{cause}"}}')
    return found.value


def is_alerting(lab, cause):
    alert = f'ALERTS{{alertname="SparksDeploymentRestarted", alertstate="firing", cause="{cause}"}}'
    return bool(prometheus.query(lab.leader, alert))


@pytest.mark.release
def test_a_full_queue_and_a_long_prefill_are_no_hang(lab, right):
    """A prefill shows progress only when it takes a block of the cache. This one takes twelve."""
    before = observe.services(lab)
    with client.connect(lab).with_options(max_retries=0) as server:

        def timed(prompt, tokens):
            began = time.monotonic()
            answer = server.completions.create(
                model="gpt2", prompt=prompt, max_tokens=tokens, extra_body={"ignore_eos": True}
            )
            assert answer.usage.completion_tokens == tokens
            return time.monotonic() - began

        with ThreadPoolExecutor(8) as pool:
            waits = list(pool.map(lambda number: timed(f"Story {number}:", 22), range(8)))
        prefill = timed(list(range(1000, 1383)), 1)
    time.sleep(HANG_S + 2)  # and nor is an idle server

    assert max(waits) > HANG_S
    assert prefill > HANG_S
    assert observe.services(lab) == before


def test_the_followers_worker_is_killed_and_the_owner_logs_out_during_the_load(lab, recovers):
    killed, crashes = worker(lab), restarts_for(lab, "crash")
    lab["spark-02"].run(f"kill -KILL {killed[1]}")
    wait_for(lambda: worker(lab) not in (None, killed), "the follower's new worker", 300, interval=1)
    for node in lab.nodes:
        assert node.terminal("true")[0] == 0
    # Ansible's idle connection is the owner's last session there, and its end makes logind clear up.
    lab["spark-02"].run("loginctl terminate-user owner", check=False)
    restarts = recovers()
    assert (restarts["total"], restarts["reason"].startswith("vLLM on spark-01 exited")) == (1, True)
    assert restarts_for(lab, "crash") == crashes + 1
    wait_for(lambda: is_alerting(lab, "crash"), "the alert", 30, interval=1)


def test_the_followers_worker_is_frozen(lab, recovers):
    _, frozen = worker(lab)
    lab["spark-02"].run(f"kill -STOP {frozen}")
    assert f"no token for {HANG_S} s" in recovers()["reason"]
    assert frozen not in observe.processes(lab["spark-02"], ".")
    evidence = lab["spark-02"].output("cat $(ls /var/lib/spark-vllm/logs/incident-* | tail -1)")
    assert f" {frozen} T " in evidence
    wait_for(lambda: is_alerting(lab, "stall"), "the alert", 30, interval=1)


def test_the_cable_is_out_for_a_minute(lab, recovers):
    # As with the defaults, a silent peer is noticed well before a hang.
    lab.play(tags="vllm_serve", variables={"vllm_serve_hang_seconds": 2 * HANG_S})
    row = observe.status(lab)["restarts"]["row"]
    lab.cut("spark-02:1")
    pulled = time.monotonic()
    try:
        time.sleep(30)
        status = observe.status(lab)
        assert (status["health"], status["nodes"]["spark-02"]["peers_answer"]) == ("waiting", False)
        assert "[cable-missing]" in lab.play(tags="doctor", ok=False).stdout
        time.sleep(max(0, pulled + 60 - time.monotonic()))
    finally:
        lab.plug("spark-01:0", "spark-02:1")
    assert recovers(time.monotonic())["row"] == row


@pytest.mark.release
def test_rays_head_is_killed(lab, recovers):
    (head,) = observe.processes(lab.leader, r"^\S*/gcs_server ")
    lab.leader.run(f"kill -KILL {head}")
    assert "Ray ended" in recovers()["reason"]


@pytest.mark.release
def test_the_follower_reboots(lab, recovers):
    lab.restart("spark-02")
    assert not recovers(time.monotonic())["counted"]


@pytest.mark.release
def test_the_leader_loses_power_in_the_middle_of_a_bad_switch(lab, recovers):
    run = lab.launch(tags="vllm_serve", variables=states.with_arguments(states.NATIVE, tokenizer="/no/such/tokenizer"))
    run.until("Wait for the proof")
    run.kill()
    lab.restart("spark-01", hard=True)
    assert not recovers(time.monotonic())["counted"]
    assert observe.processes(lab.leader, "raylet/raylet ")


@pytest.mark.release
def test_a_run_killed_during_a_switch_is_finished_by_the_next(lab, right):
    run = lab.launch(variables=states.NATIVE)
    run.until("Wait for the proof")
    run.kill()
    started = lab.leader.output("systemctl show --property=InvocationID spark-vllm")
    lab.play(variables=states.NATIVE)
    assert lab.leader.output("systemctl show --property=InvocationID spark-vllm") == started
    assert ask(lab) == right


@pytest.mark.release
def test_without_ray_a_frozen_worker(lab, recovers):
    lab["spark-02"].run(f"kill -STOP {worker(lab)[1]}")
    assert f"no token for {HANG_S} s" in recovers()["reason"]


@pytest.mark.release
def test_without_ray_both_nodes_lose_power_and_the_follower_is_back_first(lab, recovers):
    for node in lab.nodes:
        lab.stop(node.name, hard=True)
    lab.start("spark-02")
    time.sleep(5)
    lab.start("spark-01")
    assert recovers(time.monotonic())["total"] == 0
    assert not observe.processes(lab.leader, "raylet/raylet ")


@pytest.mark.release
def test_rollback_returns_to_ray(lab, right):
    lab.play(tags="rollback")
    assert observe.status(lab)["executor"] == "ray"
    assert ask(lab) == right


@pytest.mark.release
def test_when_memory_runs_out_vllm_dies_and_at_the_limit_it_gives_up_until_restarted(lab, right):
    policy = lab.leader.output("cat /etc/spark-vllm/deployments/default/policy.json")
    lab.play(tags="vllm_serve", variables={"vllm_serve_memory_floor_mib": 2**20, "vllm_serve_restart_limit": 0})
    status = wait_for(lambda: (now := observe.status(lab))["health"] == "gave up" and now, "the server to give up")

    assert "[uma-host-wedge]" in status["restarts"]["reason"]
    assert status["restarts"]["next_try"] == pytest.approx(status["restarts"]["time"] + 3600)
    wait_for(lambda: not any(observe.processes(node, observe.RANK) for node in lab.nodes), "the ranks to end", 20)
    assert "[server-gave-up]" in lab.play(tags="doctor", ok=False).stdout

    for node in lab.nodes:
        node.write("/etc/spark-vllm/deployments/default/policy.json", policy)
    assert "Health    serving" in lab.play(tags="restart,status").stdout
    assert ask(lab) == right
