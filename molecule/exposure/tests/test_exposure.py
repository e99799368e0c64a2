import json
import re
import shlex
import tarfile

import openai
import pytest

from lab import ROOT, checkout, client, demo, host, observe, states

HF_TOKEN = "hf_" + "madeUpForThisTest" * 2
KEY = "given-key-%h-$HOME-'q'-\"d\""
ASK = """
import http.client, json, sys
for method, path in json.load(sys.stdin):
    connection = http.client.HTTPConnection(sys.argv[1], 8000, timeout=10)
    connection.request(method, path, None if method == "GET" else "{}", {"Content-Type": "application/json"})
    print(connection.getresponse().status)
"""


@pytest.fixture(scope="module", autouse=True)
def verbose_run(lab):
    """It has to make a new key, and to hand out that and Ray's token."""
    lab.write_inventory(states.BUSY)
    for node in lab.nodes:
        node.run("rm /etc/spark-vllm/api-key")
    lab["spark-02"].run("rm /etc/spark-vllm/ray-token")
    lab.inventory.with_suffix(".env").unlink()
    return lab.play(args=["-vvv", "--diff"], env={"HF_TOKEN": HF_TOKEN})


def statuses(lab, requests):
    script = f"python3 -c {shlex.quote(ASK)} {lab.leader.address}"
    return [int(line) for line in lab["outsider"].run(script, stdin=json.dumps(requests)).stdout.split()]


def test_an_owners_text_arrives_as_typed_and_no_secret_shows_anywhere(lab, verbose_run, tmp_path):
    doctor = lab.play(tags="doctor,status", args=["-vvv"], env={"HF_TOKEN": HF_TOKEN})

    (raylet,) = observe.processes(lab["spark-02"], "raylet/raylet ")
    assert f"OWNERS_TEXT={states.ODD_TEXT}\0" in lab["spark-02"].run(f"cat /proc/{raylet}/environ").stdout
    with client.connect(lab) as server:
        assert server.completions.create(model=states.ODD_NAME, prompt=demo.PROMPT, max_tokens=1)

    clone = checkout.copy(tmp_path / "clone")
    (clone / "sparks.env").write_bytes(lab.inventory.with_suffix(".env").read_bytes())
    host.run(host.TOOLS / "ansible-galaxy", "collection", "build", "--output-path", tmp_path, cwd=clone)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as tarball:
        packed = b"".join(tarball.extractfile(member).read() for member in tarball if member.isfile()).decode()
    seen = "journalctl --no-pager --all; ps -e -ww -o args; cat /etc/systemd/system/spark-*.service"
    logs = "grep -ra '' /var/lib/spark-vllm/logs /var/lib/spark-vllm/jobs; true"
    places = {
        "the run": verbose_run.stdout,
        "the doctor": doctor.stdout + lab.inventory.with_name("sparks-doctor.md").read_text(),
        "the tarball": packed,
        **{node.name: node.output(f"{seen}; {logs}") for node in lab.nodes},
    }
    secrets = [client.settings(lab)["OPENAI_API_KEY"], lab.leader.output("cat /etc/spark-vllm/ray-token"), HF_TOKEN]
    assert all(len(secret) > 30 for secret in secrets)
    assert [name for name, text in places.items() if any(secret in text for secret in secrets)] == []


def test_a_stranger_finds_only_ssh_and_the_gateway(lab):
    assert observe.open_ports(lab["outsider"], lab.leader.address) == {22, 8000}
    assert observe.open_ports(lab["outsider"], lab["spark-02"].address) == {22}


def test_it_is_our_table_that_closes_them_and_a_run_puts_it_back(lab):
    follower, before = lab["spark-02"], observe.services(lab)
    everywhere = re.findall(r"(?:\*|0\.0\.0\.0):(\d+) ", follower.output("ss -Hltn"))
    follower.run("nft add table inet owners && nft delete table inet spark_vllm")
    assert observe.open_ports(lab["outsider"], follower.address, everywhere) > {22}

    lab.play(tags="vllm_serve")
    assert observe.open_ports(lab["outsider"], follower.address, everywhere) == {22}
    assert observe.services(lab) == before
    follower.run("nft delete table inet owners")


def test_every_route_but_health_wants_the_key(lab):
    with client.connect(lab) as server:
        paths = server.get(str(server.base_url.join("/openapi.json")), cast_to=object)["paths"]
    routes = [(method.upper(), re.sub(r"\{.*?\}", "x", path)) for path, methods in paths.items() for method in methods]
    routes += [("GET", path) for path in ("/metrics", "/docs", "/openapi.json", "/health/../v1/models")]
    assert ("POST", "/invocations") in routes

    answers = dict(zip(routes, statuses(lab, routes), strict=True))
    assert answers.pop(("GET", "/health")) == 200
    assert set(answers.values()) == {401}


def test_the_key_is_given_rotated_or_turned_off_with_no_restart(lab):
    before, routes = observe.services(lab), [("GET", "/metrics"), ("GET", "/v1/models")]
    old = client.connect(lab)
    lab.play(tags="vllm_serve", variables={"vllm_serve_rotate_key": True, "vllm_serve_open_metrics": True})
    with old, pytest.raises(openai.AuthenticationError):
        old.models.list()
    assert client.served(lab)
    assert statuses(lab, routes) == [200, 401]

    lab.play(tags="vllm_serve", variables={"vllm_serve_require_key": False})
    assert statuses(lab, routes) == [200, 200]

    result = lab.play(tags="vllm_serve", variables={"vllm_serve_api_key": KEY})
    assert client.settings(lab)["OPENAI_API_KEY"] == KEY
    assert statuses(lab, routes) == [401, 401]
    (curl,) = [line for line in result.stdout.splitlines() if " && curl " in line]
    assert json.loads(host.run("env", "no_proxy=*", "sh", "-c", curl, cwd=ROOT).stdout)["choices"][0]["text"]
    assert observe.services(lab) == before


def test_nothing_of_ours_runs_as_root_and_the_kernel_kills_it_first(lab):
    for node in lab.nodes:
        pids = ",".join(map(str, observe.processes(node, "spark-vllm|ray::|VLLM::")))
        assert set(node.output(f"ps -o user:20= -p {pids}").split()) == {"spark-vllm"}
        (rank,) = observe.processes(node, observe.RANK)
        assert int(node.output(f"cat /proc/{rank}/oom_score_adj")) >= 900


@pytest.mark.release
def test_an_update_of_a_library_restarts_none_of_our_units(lab):
    ours, apt = "systemctl show --property=InvocationID 'spark-*'", "DEBIAN_FRONTEND=noninteractive apt-get --yes"
    before = lab.leader.output(ours)
    lab.leader.run(f"NEEDRESTART_SUSPEND=1 {apt} install --reinstall --no-install-recommends needrestart libssl3t64")
    try:
        assert "spark-gateway.service" in lab.leader.output("needrestart -b -l")
        lab.leader.run("needrestart -r a -l")  # as Ubuntu does after apt
    finally:
        lab.leader.run(f"NEEDRESTART_SUSPEND=1 {apt} purge needrestart")
    assert lab.leader.output(ours) == before
