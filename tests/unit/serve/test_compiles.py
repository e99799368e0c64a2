"""Telling a compile from a hang, on real processes."""

import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import proc
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import watchdog

SPINS = "while True: pass"
TAKES_MEMORY = "import mmap\nwhile True: sum(range(100_000)); mmap.mmap(-1, 4096)[0] = 1"
SLEEPS_AND_TAKES_MEMORY = "import mmap, time\nwhile True: time.sleep(0.05); mmap.mmap(-1, 4096)[0] = 1"
SPINS_BESIDE_A_LOGGER = (
    f"import threading; threading.Thread(target=exec, args=[{SLEEPS_AND_TAKES_MEMORY!r}]).start()\n{SPINS}"
)


@contextmanager
def running(*argv):
    with subprocess.Popen(argv) as process:
        try:
            yield str(process.pid)
        finally:
            process.kill()


def page_faults(pid):
    """Return those of the main thread."""
    return proc.stat(f"{pid}/task/{pid}")[7]


@pytest.mark.parametrize(
    ("program", "gpu_is_idle", "compiling"),
    [
        (TAKES_MEMORY, False, True),
        (SPINS, True, True),
        (SPINS, False, False),
        (SPINS_BESIDE_A_LOGGER, False, False),
        (SLEEPS_AND_TAKES_MEMORY, True, False),
    ],
)
def test_what_counts_as_a_silent_compile(monkeypatch, program, gpu_is_idle, compiling):
    monkeypatch.setattr(watchdog, "_BUSY_TICKS_A_SECOND", 5)  # other tests may have the cores
    watch, seen, faults = watchdog.SilentCompiles(lambda: gpu_is_idle), [], []
    with running(sys.executable, "-S", "-c", program) as pid:
        for look in range(60):
            time.sleep(0.3)
            faults.append(page_faults(pid))
            verdict = watch.seen({pid: proc.stat(pid)})
            # Any process faults now and then, if the kernel has reclaimed a page of it. Such a look is taken again.
            is_stray = not compiling and SPINS in program and page_faults(pid) != faults[look - 1]
            if look >= 4 and not is_stray:  # after the interpreter's own start
                seen.append(verdict)
            if len(seen) == 4:
                break
    assert (len(seen), any(seen)) == (4, compiling)


@pytest.mark.parametrize(("utilization", "idle"), [(0, True), (96, False), (None, False)])
def test_the_gpu_is_idle_only_if_it_says_so(monkeypatch, utilization, idle):
    monkeypatch.setattr(watchdog.gpu, "read_utilization", lambda: utilization)
    ask = watchdog.IdleGpu()
    assert [ask() for _ in range(20) if not time.sleep(0.02)].count(True) == idle


@pytest.mark.parametrize(
    ("compiles_until", "limit", "ends"),
    [(0, 150, (151, 150)), (400, 150, (551, 150)), (9999, 150, (2701, 2700)), (0, 0, None)],
)
def test_a_silent_compile_extends_the_limit_but_not_for_ever(compiles_until, limit, ends):
    now = 0
    stall, ended = watchdog.Stall(SimpleNamespace(now=lambda: now)), None
    for now in range(4000):
        if seconds := stall.seconds("no token", min(now, compiles_until), limit, 2700):
            ended = (now, seconds)
            break
    assert ended == ends
