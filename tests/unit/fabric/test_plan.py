import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric import netplan, rails

CROSS = [["a:0", "b:1"]]
RING = [["a:0", "b:1"], ["b:0", "c:1"], ["c:0", "a:1"]]
THEIRS = "/etc/netplan/40-cx7.yaml"


def addresses(plan):
    return {host: [f"{rail.address}/{rail.prefix}" for rail in node.rails] for host, node in plan.nodes.items()}


def by_hand(given, path=THEIRS, besides=(), mtu=9000):
    """Give each host's first rails of port 0 these addresses, from a netplan file unless `path` is empty."""

    def change(nodes):
        for host, own in given.items():
            facts = nodes[host]["fabric"]
            for rail, address in zip(facts["rails"], own, strict=False):
                rail.update(ipv4=[address], mtu=mtu)
                if path:
                    file = facts["files"].setdefault(path, {"addresses": {}, "besides": list(besides)})
                    file["addresses"][rail["netdev"]] = [address]

    return change


def test_each_node_of_a_crossed_pair_gets_its_own_devices_matched_exactly(planned):
    plan, findings = planned(CROSS)
    assert findings == {}
    assert plan.nodes["b"].env == {
        "NCCL_SOCKET_IFNAME": "=enp1s0f1np1",
        "GLOO_SOCKET_IFNAME": "enp1s0f1np1",
        "NCCL_IB_HCA": "=rocep1s0f1,roceP2p1s0f1",
        "NCCL_IB_DISABLE": "0",
        "NCCL_NET": "IB",
    }
    assert plan.nodes["a"].env["NCCL_IB_HCA"] == "=rocep1s0f0,roceP2p1s0f0"
    assert set(yaml.safe_load(plan.nodes["b"].change.text)["network"]) == {"version", "ethernets"}


def test_a_ring_lists_all_four_devices_and_bootstraps_over_management(planned):
    node = planned(RING)[0].nodes["c"]
    assert (node.address, node.env["GLOO_SOCKET_IFNAME"]) == ("192.0.2.3", "enP7s7")
    assert len(node.env["NCCL_IB_HCA"].split(",")) == 4
    assert (node.env["NCCL_IB_SUBNET_AWARE_ROUTING"], node.env["NCCL_IB_MERGE_NICS"]) == ("1", "0")


@pytest.mark.parametrize(
    ("cables", "kind", "line"),
    [
        (RING[:2], "cabling-unsupported", "a port 1 (enp1s0f1np1) has no cable"),
        ([*RING[:2], ["c:0", "d:1"], ["d:0", "e:1"], ["e:0", "a:1"]], "cabling-unsupported", "e port 0 (enp1s0f0np0)"),
        ([*CROSS, ["c:0"]], "cable-missing", "No cable joins c to another node"),
    ],
)
def test_other_cabling_is_described(planned, cables, kind, line):
    with pytest.raises(SparkError) as refusal:
        planned(cables)
    assert refusal.value.details["id"] == kind
    assert line in refusal.value.message


def test_a_card_that_is_powered_off(planned):
    plan, findings = planned(CROSS, lambda nodes: nodes["b"]["fabric"].update(rails=[]))
    assert (plan, findings["cx7-absent"].host) == (None, "b")


def test_a_pool_and_addresses_of_the_owners(planned):
    assert addresses(planned(CROSS, cx7_netplan_pool="10.9.0.0/24")[0])["b"] == ["10.9.0.2/25", "10.9.0.130/25"]
    typed = {"a": ["10.1.0.7/24", "10.2.0.7/24"], "b": ["10.1.0.9/24", "10.2.0.9/24"]}
    settings = {host: {"cx7_netplan_addresses": own} for host, own in typed.items()}
    assert addresses(planned(CROSS, host_settings=settings)[0]) == typed


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ([], "has 0 entries"),
        (["10.1.0.2", "10.2.0.2/24"], "with a prefix"),
        (["10.1.0.1/24", "10.2.0.2/24"], "different host addresses"),
        (["10.3.0.2/24", "10.2.0.2/24"], "in one subnet"),
    ],
)
def test_addresses_that_cannot_work(planned, second, said):
    settings = {"a": {"cx7_netplan_addresses": ["10.1.0.1/24", "10.2.0.1/24"]}, "b": {"cx7_netplan_addresses": second}}
    with pytest.raises(SparkError, match=said):
        planned(CROSS, host_settings=settings)


PAIR = [["a:0", "b:0"]]
WORKING = {"a": ["10.1.0.1/24", "10.2.0.1/24"], "b": ["10.1.0.2/24", "10.2.0.2/24"]}


def test_a_working_fabric_is_left_as_it_is(planned):
    plan, findings = planned(PAIR, by_hand(WORKING))
    assert (addresses(plan), list(findings)) == (WORKING, ["fabric-adopted"])
    assert not any(node.change for node in plan.nodes.values())


def test_what_an_adopted_fabric_leaves_on_the_table(planned):
    one_subnet = {"a": ["10.1.0.1/24", "10.1.0.3/24"], "b": ["10.1.0.2/24", "10.1.0.4/24"]}
    plan, findings = planned(PAIR, by_hand(one_subnet, path="", mtu=1500))
    assert plan.nodes["a"].env["NCCL_IB_HCA"] == "=rocep1s0f0"
    warnings = {name for name, finding in findings.items() if finding.severity == "warning"}
    assert warnings == {"rail-misaddressed", "rail-mtu-low", "fabric-ip-lost"}


def test_ends_that_differ_in_mtu(planned):
    def change(nodes):
        by_hand(WORKING)(nodes)
        nodes["b"]["fabric"]["rails"][1]["mtu"] = 1500

    finding = planned(PAIR, change)[1]["rdma-retry-exceeded"]
    assert (finding.severity, "b enP2p1s0f0np0 has 1500" in finding.evidence) == ("error", True)


def test_a_set_up_that_does_not_work_is_replaced_only_on_request(planned):
    half = by_hand({"a": WORKING["a"]})
    with pytest.raises(SparkError, match="cx7_netplan_existing=replace"):
        planned(PAIR, half)
    assert planned(PAIR, half, cx7_netplan_existing="replace")[0].nodes["a"].change.replaces == [THEIRS]


def test_a_file_that_defines_management_is_never_replaced(planned):
    with pytest.raises(SparkError, match="also defines enP7s7"):
        planned(PAIR, by_hand(WORKING, besides=["enP7s7"]), cx7_netplan_existing="replace")


def test_the_address_that_ansible_came_in_by_stays(planned):
    def change(nodes):
        by_hand(WORKING)(nodes)
        nodes["b"]["fabric"]["came_in_by"] = "10.1.0.2"

    assert addresses(planned(PAIR, change, cx7_netplan_existing="replace")[0])["b"][0] == "10.1.0.2/24"
    with pytest.raises(SparkError, match=r"came in by 10\.1\.0\.2/24"):
        planned(PAIR, change, cx7_netplan_existing="replace", cx7_netplan_pool="10.50.0.0/16")


def test_a_rail_that_is_the_management_interface_is_never_touched(planned):
    with pytest.raises(SparkError, match="also the management interface"):
        planned(PAIR, lambda nodes: nodes["a"]["system"]["management"].update(interface="enp1s0f0np0"))


def test_another_role_alone_needs_the_rails_addressed(planned):
    finding = planned(CROSS, selected=["model_sync"])[1]["fabric-ip-lost"]
    assert ("model_sync" in finding.blocks, finding.fix) == (True, "Run with --tags cx7_netplan.")


@pytest.mark.parametrize(
    ("definitions", "given", "besides"),
    [
        ("ethernets: {rail: {link-local: [ipv4]}, lan: {dhcp4: true}}", ["link-local"], ["lan"]),
        (
            "ethernets: {NM-1: {match: {macaddress: '02:00:00:00:00:0A'}, addresses: [10.0.0.1/24, 'fd00::1/64']}}",
            ["10.0.0.1/24"],
            [],
        ),
        ("ethernets: {all: {match: {name: '*'}, dhcp4: true}}", [], ["lan"]),
        ("ethernets: {rail: {networkmanager: {passthrough: {ipv4.method: link-local}}}}", ["link-local"], []),
        ("{ethernets: {rail: {}}, bonds: {bond0: {interfaces: [rail]}}}", [], ["bond0"]),
    ],
)
def test_what_a_netplan_file_gives_a_rail(definitions, given, besides):
    found = netplan.summarize(yaml.safe_load(definitions), {"rail": "02:00:00:00:00:0a"}, {"lan": "02:00:00:00:00:0b"})
    assert found == netplan.FileSummary({"rail": given}, besides)


def test_the_pci_function_tells_the_port_whatever_the_name():
    assert [rails.port_of("eth3", "0002:01:00.1"), rails.port_of("enP2p1s0f1np1", ""), rails.port_of("eth0", "")] == [
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(("elsewhere", "given"), [(["192.0.2.5/24"], {}), ([], {"rail": ["192.0.2.5/24"]})])
def test_a_profile_bound_to_no_port_is_not_a_rails_while_it_is_up_elsewhere(elsewhere, given):
    network = {"ethernets": {"NM-1": {"match": {}, "addresses": ["192.0.2.5/24"]}}}
    assert netplan.summarize(network, {"rail": "02:01"}, {"enP7s7": "02:02"}, elsewhere).addresses == given


def test_rails_that_answer_arp_for_each_other_are_warned_of(planned):
    _, findings = planned(CROSS, lambda nodes: nodes["b"]["fabric"].update(answers_arp_for_others=["enp1s0f1np1"]))
    assert [(finding.id, finding.host) for finding in findings.values()] == [("rail-arp-shared", "b")]
