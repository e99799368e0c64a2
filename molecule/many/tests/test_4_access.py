"""Keys, HTTPS and the CA through a stale inventory, a follower that is off, and a change of leader. In order."""

import pytest

from lab import client, observe, states

pytestmark = pytest.mark.release
NAME = "spark.tail1234.ts.net"
PLAIN = {**states.SHORT, "spark_hosts": ["spark-01"]}
SECURE = {**PLAIN, "vllm_serve_tls": "auto", "vllm_serve_keys": ["laptop"], "vllm_serve_hostnames": [NAME]}
SWAPPED, ALONE = ["spark-02", "spark-01"], ["--limit", "spark-01"]


@pytest.fixture(autouse=True)
def settings(lab):
    lab.write_inventory(SECURE)


def key(lab, name=""):
    return client.settings(lab, name)["OPENAI_API_KEY"]


def authority(lab):
    return lab.inventory.with_name("sparks-ca.pem").read_text()


def answers(lab, node, *keys):
    """Return the status that each key gets from that node's gateway, called by its host name."""
    node.write("/tmp/ca.pem", authority(lab))
    curl = f"curl -sS -o /dev/null -w '%{{http_code}}' --cacert /tmp/ca.pem --resolve {NAME}:8000:{node.address}"
    return [int(node.output(f"{curl} -H 'X-Api-Key: {one}' https://{NAME}:8000/v1/models")) for one in keys]


def test_a_host_name_is_in_the_certificate_the_env_files_and_the_urls(lab):
    said = lab.play(variables={"vllm_serve_keys": ["laptop", "guest", "tv", "radio"]}).stdout
    url = f"https://{NAME}:8000/v1"
    assert f"URL    {url}" in said
    assert client.settings(lab, "guest")["OPENAI_BASE_URL"] == observe.status(lab)["url"] == url
    assert answers(lab, lab.leader, key(lab), key(lab, "guest")) == [200, 200]


def test_with_limit_a_key_is_revoked_but_not_by_a_check(lab):
    tv, kept = key(lab, "tv"), {"vllm_serve_keys": ["laptop", "guest", "radio"]}
    checked = lab.play(args=[*ALONE, "--check"], variables=kept, ok=False)
    assert checked.failures[0].startswith("A real run would revoke the key tv")
    assert answers(lab, lab.leader, key(lab, "tv")) == [200]
    print(lab.play(args=ALONE, tags="vllm_serve", variables=kept, ok=False).stdout)
    assert answers(lab, lab.leader, tv, key(lab)) == [401, 200]


def test_a_stopped_gateway_stays_stopped_and_operations_need_no_mention_of_either(lab):
    radio = key(lab, "radio")
    lab.write_inventory(PLAIN)
    lab.play(tags="stop")
    assert "tls-not-mentioned, keys-not-mentioned" in lab.play(tags="plan", ok=False).failures[0]
    result = lab.play(args=ALONE, variables={**SECURE, "vllm_serve_keys": ["laptop", "guest"]}, ok=False)
    assert result.failures[0].startswith("Revoked the key radio")
    assert lab.leader.run("systemctl is-active spark-gateway", check=False).returncode
    lab.play(tags="restart")
    assert answers(lab, lab.leader, radio, key(lab, "guest")) == [401, 200]
    assert observe.status(lab)["health"] == "serving"


@pytest.mark.parametrize(("hosts", "options"), [([], {}), (SWAPPED, {"args": ["--check"]})])
def test_an_inventory_without_the_two_lines_changes_nothing(lab, hosts, options):
    lab.write_inventory(PLAIN, hosts=hosts)
    result = lab.play(ok=False, **options)
    assert "vllm_serve_keys=guest,laptop" in result.stdout
    assert "vllm_serve_tls=auto" in result.stdout
    assert result.changed == []
    assert answers(lab, lab.leader, key(lab, "guest")) == [200]


def test_keys_are_revoked_while_the_follower_is_off_and_stay_so_when_it_leads(lab):
    old, trusted, running = [key(lab), key(lab, "guest")], authority(lab), observe.services(lab)["spark-01"]
    more = {"vllm_serve_rotate_key": True, "vllm_serve_keys": ["laptop", "phone"], "vllm_serve_port": 8001}
    lab.stop("spark-02", hard=True)
    try:
        print((result := lab.play(ok=False, variables=more)).stdout)
        assert result.failures[0].startswith("Revoked the key guest and the old main key at the gateway on spark-01.")
        assert answers(lab, lab.leader, *old, key(lab), key(lab, "laptop")) == [401, 401, 200, 200]
        assert [path.name for path in lab.folder.glob("sparks-*.env")] == ["sparks-laptop.env"]
    finally:
        lab.start("spark-02")
    assert observe.services(lab)["spark-01"] == running

    new = key(lab)
    lab.write_inventory({**SECURE, "vllm_serve_keys": ["laptop", "guest"]}, hosts=SWAPPED)
    print(lab.play(tags="vllm_serve").stdout)
    assert answers(lab, lab["spark-02"], *old, new, key(lab, "guest")) == [401, 401, 200, 200]
    assert authority(lab) == trusted


def test_both_can_be_dropped_in_so_many_words(lab):
    lab.write_inventory({**PLAIN, "vllm_serve_tls": "off", "vllm_serve_keys": []})
    print(said := lab.play().stdout)
    assert "[tls-turned-off]" in said
    assert "This run revokes the keys guest, laptop" in said
    assert client.settings(lab)["OPENAI_BASE_URL"] == f"http://{lab.leader.address}:8000/v1"
    assert client.complete(lab, "Once", 2)
