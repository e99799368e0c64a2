"""apt, as it is found on a machine that has been in use."""

import pytest

from lab import host, wait_for

HOLD = (
    "import fcntl, time; fcntl.lockf(held := open('/var/lib/dpkg/lock-frontend', 'w'), fcntl.LOCK_EX); time.sleep(600)"
)
SPARED = """perl -e 'our %nrconf; do "/etc/needrestart/needrestart.conf"; for $unit (@ARGV) {
    print "$unit\\n" if grep { $unit =~ /$_/ && !$nrconf{override_rc}{$_} } keys %{$nrconf{override_rc}} }'"""


@pytest.fixture(scope="module")
def dead_source(lab):
    lab.leader.run("systemd-run --unit=gone python3 -m http.server --bind 127.0.0.1 --directory /srv 8404")
    lab.leader.write("/etc/apt/sources.list.d/gone.list", "deb http://127.0.0.1:8404/gone stable main\n")
    wait_for(lambda: "404" in lab.leader.run("apt-get update", check=False).stdout, "apt to fail")
    yield
    lab.leader.run("systemctl stop gone; rm /etc/apt/sources.list.d/gone.list")


@pytest.mark.parametrize("oldest", [False, pytest.param(True, marks=pytest.mark.release)])
def test_packages_come_past_a_dead_source_and_a_held_lock(lab, dead_source, tmp_path, oldest):
    tools = host.oldest_tools(tmp_path / "venv") if oldest else host.TOOLS
    lab.leader.run("dpkg --remove --force-depends ninja-build")
    lab.leader.run(f'systemd-run --unit=updater python3 -c "{HOLD}"')
    try:
        run = lab.launch(tags="cuda_env", tools=tools)
        wait_for(lambda: any(event["event"] == "runner_retry" for event in run.events), "the run to meet the lock")
        assert not lab.leader.host.package("ninja-build").is_installed
    finally:
        lab.leader.run("systemctl stop updater")
    result = run.wait()
    assert result.rc == 0, result.stdout
    assert lab.leader.host.package("ninja-build").is_installed


def test_a_package_that_no_source_has_is_named_with_the_dead_one(lab, dead_source):
    variables = {"vllm_build_apt_packages": ["no-such-package"]}
    said = " ".join(lab.play(tags="cx7_netplan,vllm_build", variables=variables, ok=False).stdout.split())
    assert "Unable to locate package no-such-package" in said
    assert "127.0.0.1:8404/gone stable Release' does not have a Release file" in said


def test_needrestart_leaves_our_units_alone(lab):
    lab.play(tags="cuda_env")
    ours = ["spark-vllm.service", "spark-ray.service", "spark-job-copy.service"]
    lab.leader.run("NEEDRESTART_SUSPEND=1 apt-get install --yes --no-install-recommends needrestart")
    try:
        assert lab.leader.output(f"{SPARED} {' '.join(ours)} spark-master.service").split() == ours
    finally:
        lab.leader.run("dpkg --purge needrestart")
