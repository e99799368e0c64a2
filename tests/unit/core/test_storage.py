import os
import subprocess
import sys
import time

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, lease, proc, records
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import controller, runtime


def test_check_then_write_then_write(tmp_path):
    path = tmp_path / "new" / "key"
    assert files.write(path, "a", mode=0o600, check_mode=True)
    assert not path.parent.exists()
    assert files.write(path, "a", mode=0o600)
    assert not files.write(path, "a", mode=0o600)
    assert files.write(path, "a", mode=0o640)
    assert [(entry.name, entry.stat().st_mode & 0o777) for entry in path.parent.iterdir()] == [("key", 0o640)]


def test_a_record_of_a_later_format_is_refused_and_kept(tmp_path):
    path = tmp_path / "record.json"
    assert records.load(path, dict[str, int], 1) is None
    records.save(path, {"a": 1}, 2)
    with pytest.raises(SparkError, match="Upgrade the collection"):
        records.load(path, dict[str, int], 1)
    assert records.load(path, dict[str, int], 2) == {"a": 1}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"a": 1}', '{"format": 1, "a": "one"}'])
def test_a_damaged_record_is_named(tmp_path, text):
    (tmp_path / "record.json").write_text(text)
    with pytest.raises(SparkError, match=r"record\.json .* Move it away"):
        records.load(tmp_path / "record.json", dict[str, int], 1)


def test_one_run_has_the_lease_until_it_ends_or_lapses(tmp_path):
    path = tmp_path / "run.json"
    assert lease.take("one", path=path) is None
    assert lease.take("one", path=path) is None
    subprocess.run(lease.release_command("two", path), shell=True, check=True)
    assert lease.take("two", path=path).run == "one"
    assert lease.take("two", instead_of="one", path=path) is None

    long_ago = (time.time() - lease.LAPSES_AFTER - 1,) * 2
    os.utime(path, long_ago)
    lease.renew("two", path)
    assert lease.take("three", path=path).run == "two"
    os.utime(path, long_ago)
    assert lease.take("three", path=path) is None
    subprocess.run(lease.release_command("three", path), shell=True, check=True)
    assert lease.take("four", path=path) is None


def test_only_a_dead_run_of_this_machine_has_ended():
    machine = controller.run_id().partition("@")[2]
    with subprocess.Popen(["true"]) as child:
        child.wait()
    assert controller.has_ended(f"{child.pid}@{machine}")
    assert not controller.has_ended(f"{child.pid}@not-{machine}")
    assert not controller.has_ended(controller.run_id())


def test_a_missing_or_endless_program_has_an_exit_status():
    assert proc.run(["/no/such/program"], check=False).returncode == proc.NOT_FOUND
    assert proc.run(["sleep", "60"], check=False, timeout=0.05).returncode == proc.TIMED_OUT
    with pytest.raises(SparkError, match="exited 3: why"):
        proc.run(["sh", "-c", "echo why >&2; exit 3"])


def test_all_programs_but_the_router_need_only_the_standard_library(tmp_path):
    archive = tmp_path / "runtime.pyz"
    archive.write_bytes(runtime.archive())
    script = """
import importlib, sys, zipfile
sys.path.insert(0, sys.argv[1])
bundle = zipfile.ZipFile(sys.argv[1])
programs = [name[:-3].replace("/", ".") for name in bundle.namelist() if b"def main(argv" in bundle.read(name)]
programs.remove("spark_vllm._router.server")  # tests/gateway runs it with the distribution's aiohttp alone
print(*(importlib.import_module(name).__name__ for name in programs))
"""
    assert "spark_vllm._" in proc.run([sys.executable, "-I", "-S", "-c", script, archive]).stdout
