"""A failure names its first cause, on the node where it happened."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.status import Incident
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.start import Logged
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.process import ErrorFinder, WorkerLogs
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Cause, Failure
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Heartbeat
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.history import SwitchPlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.rollout import Displaced, Step
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import failed_start
from lab.facts import typed_setup

HOSTS = {"192.168.100.2": "b"}
ENGINE = "(EngineCore pid=7) ERROR 01-02 03:04:05 [core.py:1] "
REMOTE = "\x1b[36m(RayWorkerProc pid=9, ip=192.168.100.2)\x1b[0m (Worker_PP1 pid=9) ERROR 01-02 03:04:05 [w.py:1] "
WRAPPER = "(APIServer pid=3) RuntimeError: Engine core initialization failed. See root cause above."
LONG = "ValueError: " + "very " * 200 + "long"


def first(*lines):
    finder = ErrorFinder("a", HOSTS)
    for line in lines:
        finder.feed(line)
    return finder.first()


@pytest.mark.parametrize(
    ("lines", "host", "message"),
    [
        (
            [f"{ENGINE}KeyError: 'cmpl-1'", f"{REMOTE}    assert ready", f"{REMOTE}AssertionError"],
            "b",
            "AssertionError",
        ),
        ([WRAPPER, f"{ENGINE}{LONG}"], "a", LONG),
        (["(Worker pid=1) WARNING 01-02 03:04:05 [x.py:1] ImportError: optional", WRAPPER], "a", WRAPPER[18:]),
        (["usage: vllm", "vllm: error: unrecognized arguments: --x"], "a", "vllm: error: unrecognized arguments: --x"),
        (
            [
                f"{ENGINE}ray.exceptions.RayTaskError(OSError): ray::RayWorkerProc.load() (pid=9, ip=192.168.100.2, x)",
                f"{ENGINE}OSError: cut short",
            ],
            "b",
            "OSError: cut short",
        ),
        (
            ["(Worker pid=1) RuntimeError: Connection closed by peer", f"{REMOTE}MemoryError: none left"],
            "b",
            "MemoryError: none left",
        ),
    ],
)
def test_the_first_error(lines, host, message):
    error = first(*lines)
    assert (error.host, error.message) == (host, message)


def test_a_message_of_several_lines_is_kept_whole():
    lines = ["Traceback (most recent call last):", "  check()", "ValidationError: 1 error", "  Value error, too long"]
    assert first("earlier", *(ENGINE + line for line in lines)).lines == "\n".join(lines)


def test_only_new_and_whole_lines_of_rays_workers_are_read(tmp_path):
    log = tmp_path / "ray/session_latest/logs/worker-1.err"
    log.parent.mkdir(parents=True)
    log.write_text("old\n")
    logs = WorkerLogs(tmp_path)
    for added, read in (("new\nhal", ["new"]), ("f\n", ["half"]), ("", [])):
        log.write_text(log.read_text() + added)
        assert logs.new_lines() == read


def target(setup_id):
    return typed_setup(setup_id, ["a"])


def cause(failure, logs, is_change=True):
    switch = SwitchPlan(target("new"), fallback=target("old"), is_planned=is_change)
    return "\n".join(failed_start.cause(failure, switch, logs, HOSTS))


@pytest.mark.parametrize(
    ("fallback", "displaces", "relapses", "said"),
    [
        ("", False, [], ["Nothing has served. The services are stopped."]),
        (
            "new",
            False,
            [],
            ["This set-up has served before, so the services go on trying. --tags status shows how they fare."],
        ),
        ("old", False, [], ["The last set-up serves again."]),
        ("old", False, ["chat"], ["The last set-up did not come back either. It exited. OSError"]),
        (
            "",
            True,
            [],
            ["Nothing has served. Its services are stopped.", "big, which had made room for it, serves again."],
        ),
        (
            "old",
            True,
            ["big"],
            ["The last set-up serves again.", "big, which had made room for it, did not come back. It exited. OSError"],
        ),
    ],
)
def test_a_failed_start_ends_with_what_became_of_the_services(fallback, displaces, relapses, said):
    switch = SwitchPlan(
        target("new"), fallback=target(fallback) if fallback else None, no_way_back="Nothing has served."
    )
    step = Step("chat", "chat", switch, [], [Displaced("big", SwitchPlan(target("big")))] if displaces else [])
    assert list(failed_start.aftermath(step, dict.fromkeys(relapses, Failure("It exited.", "a", "OSError")))) == said


def test_a_known_kind_is_laid_at_the_node_that_logged_it():
    said = "fatal error: Python.h: No such file or directory"
    logs = {"a": Logged(f"{REMOTE}{said}\n{WRAPPER}\n"), "b": Logged()}
    text = cause(Failure("vLLM on a exited.", incident="/logs/incident.txt"), logs)
    assert "\n[python-h-missing] b: " in text
    assert text.endswith("The whole log is in /logs/incident.txt on a.")


def test_a_followers_cause_comes_before_the_leaders_wait_for_it():
    logs = {
        "a": Logged("DistStoreError: Timed out after 601 seconds waiting for clients. 1/2 clients joined.\n", []),
        "b": Logged("torch.AcceleratorError: CUDA error: out of memory\n", []),
    }
    text = cause(Failure("vLLM on a exited."), logs)
    assert text.index("[cuda-out-of-memory] b") < text.index("[rank-never-joined] a")


def test_the_cause_and_its_fix_are_short_however_much_was_logged():
    signs = [
        "Python.h: No such file or directory",
        "CUDA error: out of memory",
        "Timed out after 601 seconds waiting for clients",
    ]
    logs = {host: Logged("\n".join(f"fatal error: {sign}" for sign in signs), ["waiting for a"]) for host in "abcdef"}
    failed = Failure("vLLM on a exited.", "b", "OSError: boom", "\n".join(f"frame {n}" for n in range(40)), "/x.txt")
    text = cause(failed, logs)
    # The run adds up to three lines on what became of the services.
    assert len(text.splitlines()) <= 12
    assert text.startswith("b: OSError: boom\n")
    whole = f"{failed_start.evidence(failed, logs, HOSTS)}\n{text}"
    told = ("frame 39", "[python-h-missing]", "[cuda-out-of-memory]", "[rank-never-joined]", "f is waiting")
    assert [whole.count(each) for each in told] == [1] * len(told)


def test_an_error_of_no_known_kind_still_gets_a_next_step():
    for is_change, step in ((True, "undo what this run changed"), (False, "--tags doctor")):
        assert step in cause(Failure("vLLM on a exited."), {}, is_change=is_change)


def test_what_0_2_0_has_stored_or_says_of_a_failure_is_still_read():
    stored = {"reason": "It ended.", "host": "b", "error": "OSError", "lines": "x", "incident": "/i.txt"}
    assert codec.decode(Failure, stored) == Failure("It ended.", "b", "OSError", "x", "/i.txt", cause=Cause.OTHER)
    assert codec.decode(Heartbeat, {"setup": "one", "fault": "", "fault_kind": "other"}) == Heartbeat(setup="one")
    listed = ["crash", "stall", "memory", "peer_lost", "stopped", "other"]
    read = [codec.decode(Incident, {"time": 1, "cause": one, "is_start": False, "reason": ""}) for one in listed]
    # After a rollback, an earlier runtime reads the list again.
    assert {one.cause for one in read} == {cause.reported for cause in Cause}
