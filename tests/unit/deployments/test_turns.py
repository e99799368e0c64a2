"""Deployments that share nodes load one at a time."""

import itertools

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.supervisor import Turn, hosts_asked


def test_a_node_gives_one_turn_at_a_time(tmp_path):
    one, other = Turn(tmp_path), Turn(tmp_path)
    assert [one.hold(True), other.hold(True), one.hold(True)] == [True, False, True]
    assert [one.hold(False), other.hold(True), one.hold(True), other.hold(False)] == [False, True, False, False]


def test_two_that_lead_from_opposite_ends_never_hold_a_node_each():
    hosts = {"one": ["a", "b"], "other": ["b", "a"]}
    for order in itertools.product(hosts, repeat=4):
        holders = {}
        for name in order:
            for host in hosts_asked(hosts[name], [host for host, holder in holders.items() if holder == name]):
                holders.setdefault(host, name)
        assert set(holders.values()) == {order[0]}
