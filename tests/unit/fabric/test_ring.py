"""A ring of four, and the groups of nodes that a deployment can have on each layout."""

from itertools import pairwise, permutations

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Executor
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import fabric, fabric_groups, proof, transfers
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.transfers import (
    Transfer,
    forwards_of,
    offer,
    offer_urls,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.values import VariableNames
from lab import facts

# a is opposite b, and c opposite d.
FOUR = [["a:0", "c:0"], ["c:1", "b:0"], ["b:1", "d:1"], ["d:0", "a:1"]]
THREE = [["a:0", "b:1"], ["b:0", "c:1"], ["c:0", "a:1"]]
SWITCH = [["a:0", "b:0", "c:1", "d:0"]]
PLAIN = {"executor": Executor.NATIVE, "stages": 1, "ranks": 4, "replicas": 1, "expert_parallel": False}


@pytest.fixture
def ring(planned):
    return planned(FOUR)[0]


@pytest.mark.parametrize("hosts", ["".join(order) for order in permutations("abcd")])
def test_the_ranks_follow_the_cables_from_the_leader(make_cluster, hosts):
    nodes = facts.cabled(FOUR)
    plan = fabric.plan(make_cluster({host: nodes[host] for host in hosts}))[0]
    assert (plan.order[0], sorted(plan.order), list(plan.nodes)) == (hosts[0], list("abcd"), plan.order)
    assert all(fabric_groups.address_for(plan, *pair) for pair in pairwise([*plan.order, hosts[0]]))
    assert hosts.index(plan.order[1]) < hosts.index(plan.order[3])
    assert len({rail.address.rpartition(".")[0] for node in plan.nodes.values() for rail in node.rails}) == 8


def test_only_a_ring_of_four_keeps_nccl_between_neighbours(planned, ring):
    four, three = ring.nodes["a"].env, planned(THREE)[0].nodes["a"].env
    assert four == {**three, "NCCL_ALGO": "Ring", "NCCL_CUMEM_ENABLE": "1", "NCCL_RUNTIME_CONNECT": "1"}
    assert "NCCL_ALGO" not in {**three, **planned(FOUR, spark_transport="tcp")[0].nodes["a"].env}
    assert (ring.nodes["b"].address, ring.nodes["b"].interface) == ("192.0.2.2", "enP7s7")


def test_a_ring_of_three_keeps_the_digest_that_nodes_have_stored(planned):
    assert planned(THREE)[0].digest == "dce4b9cde5d7c831"


@pytest.mark.parametrize("cables", [FOUR[:3], [["a:0", "b:0"], ["a:1", "b:1"], ["c:0", "d:0"], ["c:1", "d:1"]]])
def test_a_chain_and_two_pairs_are_no_ring(planned, cables):
    with pytest.raises(SparkError) as refusal:
        planned(cables)
    assert refusal.value.details["id"] == "cabling-unsupported"


def test_the_proof_has_its_ranks_in_cable_order_and_measures_neighbours(ring):
    nodes = {host: proof._node(ring, host, {}) for host in "abcd"}
    assert [node.rank for node in nodes.values()] == [0, 2, 1, 3]
    measured = sorted(peer["address"] for node in nodes.values() for peer in node.peers)
    assert measured == sorted(rail.address for node in ring.nodes.values() for rail in node.rails)


def test_all_hosts_and_one(ring, make_cluster):
    assert fabric_groups.of(ring, set("abcd"), "roce") is ring
    assert fabric_groups.of(ring, ["b"], "roce") == fabric.plan(make_cluster({"b": facts.cabled(FOUR)["b"]}))[0]


def test_two_neighbours_are_a_pair(planned, ring):
    group, pair = fabric_groups.of(ring, ["d", "a"], "roce"), planned([["d:0", "a:1"]])[0]
    assert (group.layout, group.order, fabric_groups.has_diagonals(group)) == ("pair", ["a", "d"], True)
    assert [node.env for node in group.nodes.values()] == [node.env for node in pair.nodes.values()]
    assert group.nodes["d"].address == fabric_groups.address_for(ring, "d", "a")


def test_some_nodes_of_a_switch(planned):
    whole = planned(SWITCH)[0]
    group = fabric_groups.of(whole, ["d", "c", "b"], "roce")
    assert (group.order, group.nodes["c"].env) == (["b", "c", "d"], whole.nodes["c"].env)
    assert [list(rail.peers) for rail in group.nodes["c"].rails] == [["b", "d"]] * 2
    assert list(fabric_groups.candidates(whole, 2, "dcba")) == [["d", "c"]]
    assert list(fabric_groups.candidates(whole, 5, "dcba")) == []


@pytest.mark.parametrize("hosts", ["ab", "abc"])
def test_opposite_nodes_have_a_path_only_over_tcp(planned, ring, hosts):
    with pytest.raises(SparkError, match=r"joins a and b\..*a and c; a and d; c and b; b and d") as refusal:
        fabric_groups.of(ring, hosts, "roce")
    assert refusal.value.details["id"] == "ring-no-path"
    group = fabric_groups.of(planned(FOUR, spark_transport="tcp")[0], hosts, "tcp")
    assert [node.interface for node in group.nodes.values()] == ["enP7s7"] * len(hosts)


def test_the_candidates_of_a_ring(ring):
    found = {size: ["".join(hosts) for hosts in fabric_groups.candidates(ring, size, "badc")] for size in (1, 2, 3, 4)}
    assert found == {1: ["b", "a", "d", "c"], 2: ["bd", "bc", "ad", "ac"], 3: [], 4: ["badc"]}


@pytest.mark.parametrize(
    ("asked", "fix"),
    [
        ({"executor": Executor.RAY}, "spark_executor=native"),
        ({"stages": 2, "ranks": 2}, "tensor parallelism 4"),
        ({"replicas": 4, "ranks": 1}, "tensor parallelism 4"),
        ({"expert_parallel": True}, "--enable-expert-parallel"),
    ],
)
def test_what_a_ring_of_four_refuses(planned, ring, asked, fix):
    (finding,) = fabric_groups.refusals(ring, "roce", VariableNames(), **PLAIN | asked)
    assert (finding.id, fix in finding.fix) == ("ring-no-path", True)
    assert not list(fabric_groups.refusals(ring, "roce", VariableNames(), **PLAIN))
    assert not list(fabric_groups.refusals(ring, "tcp", VariableNames(), **PLAIN | asked))
    assert not list(fabric_groups.refusals(planned(SWITCH)[0], "roce", VariableNames(), **PLAIN | asked))


def test_no_fixed_address(planned, ring):
    def picked(nodes):
        for number, node in enumerate(nodes.values(), 1):
            node["fabric"]["rails"][0]["ipv4"] = [f"169.254.1.{number}/16"]

    pair = planned([["a:0", "b:0"]], picked)[0]
    assert (fabric_groups.address_for(ring, "a", "b"), fabric_groups.address_for(pair, "a", "b")) == ("", "")


@pytest.mark.parametrize(("source", "target"), ["ab", "ba", "dc"])
def test_a_copy_to_the_opposite_node_goes_through_both_neighbours(ring, source, target):
    nodes, transfers = ring.nodes, [Transfer("/m", [target], source)]
    _, offered, admitted = offer(nodes, transfers, source)
    offers = {source: dict.fromkeys(offered, 7000)}
    forwards = {host: own for host in nodes if (own := forwards_of(nodes, transfers, host, offers))}
    everyone = [forward for own in forwards.values() for forward in own]

    assert set(forwards) == set("abcd") - {source, target}
    assert sorted(forward.source for forward in everyone) == offered
    assert admitted == sorted(address for rail in nodes[source].rails for address in rail.peers.values())
    assert {forward.peer for forward in everyone} == {rail.address for rail in nodes[target].rails}
    relayed = {host: {forward.address: 8000 for forward in own} for host, own in forwards.items()}
    urls = offer_urls(nodes, source, target, offers, relayed)
    assert urls == [f"http://{forward.address}:8000" for forward in everyone]
    relayed.popitem()
    assert offer_urls(nodes, source, target, offers, relayed) == urls[:2]


def test_neighbours_need_no_relay(ring):
    assert not any(transfers.hops(ring.nodes, [transfers.Transfer("/m", ["c", "d"], "a")], host) for host in ring.nodes)
