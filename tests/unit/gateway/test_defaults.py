"""What the plan gives the gateway and vLLM when the inventory says nothing, and when it does."""

import re

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway import GATEWAY, router_unit
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import host
from lab import goal


def plan(networks=(), **settings):
    nodes = goal.sparks()
    nodes["spark-01"]["system"]["networks"] = list(networks)
    return goal.plan(nodes, **settings)


@pytest.mark.parametrize(("tls", "answered"), [(None, ["198.51.100.0/24"]), ("off", None), ("auto", None)])
def test_plain_http_is_for_the_leaders_own_networks_unless_the_owner_has_chosen_it(tls, answered):
    made = plan(["10.1.0.0/16", "198.51.100.0/24", "fe80::/64"], vllm_serve_tls=tls)
    assert made["rollouts"]["vllm_serve"]["gateway"]["final"]["own_networks"] == answered


@pytest.mark.parametrize(
    ("settings", "hosts"),
    [
        ({}, []),
        ({"vllm_serve_media_domains": "Images.example.org, https://b.example.org/x"}, ["images", "b"]),
        ({"vllm_serve_args": "--allowed_media_domains a.example.org b.example.org"}, ["a", "b"]),
        (
            {"vllm_serve_args": "--allowed-media-domains=a.example.org", "vllm_serve_media_domains": ["b.example.org"]},
            ["b", "a"],
        ),
    ],
)
def test_media_come_only_from_the_hosts_that_the_owner_names(settings, hosts):
    leader = goal.ranks(plan(**settings))[0]
    flag, *allowed, advice = leader.vllm()[-len(hosts) - 2 :]
    assert (flag, allowed) == ("--allowed-media-domains", [f"{host}.example.org" for host in hosts])
    assert "vllm_serve_media_domains" in advice
    assert leader.vllm_environment["VLLM_MEDIA_URL_ALLOW_REDIRECTS"] == "0"


@pytest.mark.parametrize("unit", [GATEWAY, router_unit("0123"), "spark-vllm@chat.service", "spark-ray.service"])
def test_an_update_by_apt_restarts_nothing_that_a_stream_passes(unit):
    assert re.match(re.search(r"qr\((.*)\)\}", host.NEEDRESTART_TEXT)[1], unit)
