import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric import facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric.facts import Bond
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma.links import Interface

PAIR = [["a:0", "b:0"]]
FILE = "/etc/netplan/40-bond.yaml"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("bonds: {bond0: {interfaces: [rail, lan]}}", [Bond("bond0", ["rail"], FILE)]),
        ("bridges: {br0: {interfaces: [left]}}", [Bond("br0", ["rail"], FILE)]),
        ("bonds: {bond0: {interfaces: [lan]}, bond1: {}, renderer: networkd}", []),
    ],
)
def test_a_file_names_a_member_by_its_netdev_or_by_another_files_definition(text, found):
    other = {"ethernets": {"left": {"match": {"macaddress": "02:0A"}}, "lan": {}}}
    assert list(facts.defined_bonds({"other": other, FILE: yaml.safe_load(text)}, {"rail": "02:0a"})) == found


@pytest.mark.parametrize("rails", [["one", "two"], ["bond0"]])
def test_a_live_bond_whether_the_card_lists_the_members_or_the_bond(rails):
    masters = {"one": "bond0", "two": "bond0", "bond0": "", "veth": "docker0"}
    interfaces = [Interface(name, True, 1500, master=master) for name, master in masters.items()]
    assert list(facts.live_bonds(interfaces, rails)) == [Bond("bond0", ["one", "two"])]


def bonded(netdev, *files):
    return lambda nodes: nodes["b"]["fabric"].update(
        bonds=[{"name": "bond0", "rails": [netdev], "file": file} for file in files]
    )


@pytest.mark.parametrize("existing", ["adopt", "replace"])
@pytest.mark.parametrize(
    ("files", "fix"),
    [([""], "ip link delete bond0"), ([FILE], f"out of {FILE}, and run again"), (["", FILE], "netplan apply")],
)
def test_a_bond_is_refused_by_name(planned, existing, files, fix):
    plan, findings = planned(PAIR, bonded("enp1s0f0np0", *files), cx7_netplan_existing=existing)
    (finding,) = findings.values()
    assert (plan, finding.id, finding.severity, finding.host) == (None, "rail-bonded", "error", "b")
    assert "(enp1s0f0np0) are in bond0" in finding.evidence
    assert fix in finding.fix


def test_a_bond_is_named_where_no_cable_can_be_traced(planned):
    plan, findings = planned([["a:0"], ["b:0"]], bonded("enp1s0f0np0", ""))
    assert (plan, list(findings)) == (None, ["rail-bonded"])


def test_a_bond_on_the_other_port_is_left_alone(planned):
    plan, findings = planned(PAIR, bonded("enp1s0f1np1", "", FILE))
    assert (plan.layout, findings) == ("pair", {})
