"""What must hold under NetworkManager, as on DGX OS, and under networkd."""

import pytest

from lab import Lab, Spec, fabric, wait_for

PAIR = ["spark-01", "spark-02"]
CABLE = [["spark-01:0", "spark-02:0"]]
THEIRS = "/etc/netplan/40-cx7.yaml"


@pytest.fixture(scope="module", params=["NetworkManager", pytest.param("networkd", marks=pytest.mark.release)])
def pair(request, lab):
    if request.param == lab.spec.renderer:
        yield lab
    else:
        with Lab(Spec(request.param, renderer=request.param)) as other:
            yield other


def test_the_nodes_take_a_change_back_when_the_controller_is_killed(pair):
    fabric.arrange(pair, CABLE, PAIR, {"cx7_netplan_revert_after": 15})
    nodes = pair.nodes[:2]
    before = [fabric.state(node) for node in nodes]
    run = pair.launch(tags="cx7_netplan")
    run.until("Send a jumbo ping")
    run.kill()

    assert all(len(fabric.addresses(node)) == 2 for node in nodes)
    wait_for(lambda: [fabric.state(node) for node in nodes] == before, "the nodes to revert", 40, interval=1)


def test_a_link_local_file_is_adopted_replaced_on_request_and_put_back(pair):
    fabric.arrange(pair, CABLE, PAIR)
    nodes = pair.nodes[:2]
    for node in nodes:
        node.write(THEIRS, fabric.LINK_LOCAL_FILE, 0o600)
        node.run("netplan apply")
    wait_for(lambda: all(map(fabric.addresses, nodes)), "link-local addresses")
    before = [fabric.state(node) for node in nodes]
    result = fabric.run(pair)
    assert [fabric.state(node) for node in nodes] == before
    assert "WARNING [rail-misaddressed]" in result.stdout
    assert "reaches spark-02 at MTU 1500" in result.stdout
    assert fabric.run(pair).changed == []

    fabric.run(pair, variables={"cx7_netplan_existing": "replace"})
    pair.restart("spark-02")
    for number, node in enumerate(nodes, 1):
        wanted = {"enp1s0f0np0": [f"192.168.100.{number}/24"], "enP2p1s0f0np0": [f"192.168.101.{number}/24"]}
        wait_for(lambda node=node, wanted=wanted: fabric.addresses(node) == wanted, "the new addresses alone", 20)
        assert node.output("cat /var/lib/spark-vllm/state/netplan-backup/*") == fabric.LINK_LOCAL_FILE.strip()
    assert fabric.run(pair).changed == []

    pair.play(tags="uninstall")
    for node, (_, links, files) in zip(nodes, before, strict=True):
        (address,) = wait_for(lambda node=node: fabric.addresses(node).get("enp1s0f0np0"), "a link-local address", 30)
        assert address.startswith("169.254.")
        assert ([link[1:] for link in fabric.state(node)[1]], fabric.state(node)[2]) == (
            [link[1:] for link in links],
            files,
        )


def test_link_local_mode(pair):
    fabric.arrange(pair, CABLE, PAIR, {"cx7_netplan_mode": "link_local"})
    fabric.run(pair)
    ((address,),) = fabric.addresses(pair["spark-02"]).values()
    assert address.startswith("169.254.")
    assert fabric.jumbo_ping(pair.leader, address)
    assert fabric.run(pair).changed == []


def test_our_file_as_libnetplan_rewrites_it_needs_no_change(pair):
    fabric.arrange(pair, CABLE, PAIR)
    fabric.run(pair)
    pair.leader.write("/etc/netplan/90-NM-guest.yaml", "network: {version: 2, ethernets: {guest: {}}}", 0o600)
    pair.leader.run(
        """python3 -c 'import ctypes; ctypes.CDLL("libnetplan.so.1").netplan_delete_connection(b"guest", b"/")'"""
    )
    assert "Managed by" not in pair.leader.output("cat /etc/netplan/99-spark-vllm.yaml")
    assert fabric.run(pair).changed == []


def test_a_rail_that_networkmanager_refuses_is_named_and_nothing_else_is_disturbed(lab):
    fabric.arrange(lab, CABLE, PAIR)
    node, started = lab["spark-02"], "systemctl show --property=InvocationID NetworkManager"
    before = node.output(started)
    rule = "[keyfile]\nunmanaged-devices=interface-name:enp1s0f0np0\n"
    node.write("/etc/NetworkManager/conf.d/zz-theirs.conf", rule)
    node.run("nmcli general reload conf")
    try:
        said = lab.play(tags="cx7_netplan", ok=False).stdout
    finally:
        node.run("rm /etc/NetworkManager/conf.d/zz-theirs.conf; nmcli general reload conf")
    assert "[netplan-failed] spark-02: NetworkManager did not bring up enp1s0f0np0: Error:" in said
    assert (node.output(started), fabric.addresses(node)) == (before, {})
