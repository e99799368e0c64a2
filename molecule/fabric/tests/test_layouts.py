"""Each way to cable Sparks, and the ways that cannot work."""

from ipaddress import ip_interface

from lab import fabric, mock_hub, observe

PAIR = ["spark-01", "spark-02"]
CROSS = [["spark-01:0", "spark-02:1"]]


def plan_of(result):
    return result.results("Make the plan")["spark-01"]["fabric"]


def test_a_cross_port_pair_with_a_port_down_and_a_network_in_the_way(lab):
    fabric.arrange(lab, CROSS, PAIR)
    leader, follower = lab.nodes[:2]
    follower.run("ip link set enp1s0f1np1 down; ip link set enP2p1s0f1np1 down")
    follower.run("ip route replace 192.168.100.0/23 dev enP7s7")
    follower.run("systemd-run --unit=changes --property=StandardOutput=file:/run/changes ip monitor address dev enP7s7")
    try:
        fabric.run(lab)
    finally:
        follower.run("systemctl stop changes; ip route delete 192.168.100.0/23")

    assert fabric.addresses(leader) == {"enp1s0f0np0": ["192.168.102.1/24"], "enP2p1s0f0np0": ["192.168.103.1/24"]}
    assert fabric.addresses(follower) == {"enp1s0f1np1": ["192.168.102.2/24"], "enP2p1s0f1np1": ["192.168.103.2/24"]}
    assert all(fabric.jumbo_ping(leader, address) for (address,) in fabric.addresses(follower).values())
    assert "Deleted" not in follower.output("cat /run/changes")
    assert fabric.run(lab).changed == []


def test_a_second_cable_changes_no_address_and_a_moved_one_takes_its_addresses_along(lab):
    before = fabric.addresses(lab["spark-02"])
    lab.plug("spark-01:1", "spark-02:0")
    assert "[cable-spare]" in fabric.run(lab).stdout
    assert fabric.addresses(lab["spark-02"]) == before

    lab.rewire([["spark-01:0", "spark-02:0"]])
    fabric.run(lab)
    assert fabric.addresses(lab["spark-02"]) == {name.replace("f1np1", "f0np0"): own for name, own in before.items()}


def test_four_on_a_switch_and_a_new_node_renumbers_nobody(lab):
    names = lab.spec.sparks
    cables = [[f"{name}:{number % 2}", "switch"] for number, name in enumerate(names)]
    fabric.arrange(lab, cables, [names[0], *names[2:]])
    fabric.run(lab)
    before = {name: fabric.addresses(lab[name]) for name in names}

    lab.write_inventory()
    result = fabric.run(lab)
    after = {name: fabric.addresses(lab[name]) for name in names}

    assert plan_of(result)["layout"] == "switch"
    assert {**after, "spark-02": {}} == before
    everyone = [address for own in after.values() for (address,) in own.values()]
    assert len(set(everyone)) == 8
    assert all(fabric.jumbo_ping(lab["spark-02"], address) for address in everyone)
    assert fabric.run(lab).changed == []


def test_a_ring_of_three(lab):
    names = lab.spec.sparks[:3]
    fabric.arrange(lab, [[f"{names[n]}:0", f"{names[(n + 1) % 3]}:1"] for n in range(3)], names)
    plan = plan_of(fabric.run(lab))

    found = [address for name in names for (address,) in fabric.addresses(lab[name]).values()]
    assert (len(found), len({ip_interface(address).network for address in found})) == (12, 6)
    for name, node in plan["nodes"].items():
        assert (node["address"], node["interface"]) == (lab[name].address, "enP7s7")
        assert all(fabric.jumbo_ping(lab[name], peer) for rail in node["rails"] for peer in rail["peers"].values())
    assert fabric.run(lab).changed == []


def received(node):
    return sum(int(node.output(f"cat /sys/class/net/{rail}/statistics/rx_bytes")) for rail in fabric.RAILS)


def test_a_ring_of_four_gets_its_fabric_and_its_model_files_by_hops(lab):
    cables = [["01:0", "03:0"], ["03:1", "02:0"], ["02:1", "04:1"], ["04:0", "01:1"]]
    fabric.arrange(lab, [[f"spark-{end}" for end in cable] for cable in cables], lab.spec.sparks)
    far, source = lab["spark-02"], lab.leader.path("/srv/ring")
    for node in lab.nodes:
        node.run("rm -rf /srv/ring /var/lib/spark-vllm/models/*")
    mock_hub.make_model(source, shards=4, size=5_000_000)
    size = sum(path.stat().st_size for path in source.glob("model-*"))
    options = {"tags": "cx7_netplan,model_sync", "variables": {"spark_model": "/srv/ring"}}
    before = received(far)
    plan = plan_of(lab.play(**options))

    assert plan["order"] == ["spark-01", "spark-03", "spark-02", "spark-04"]
    found = [address for node in lab.nodes for (address,) in fabric.addresses(node).values()]
    assert (len(found), len({ip_interface(address).network for address in found})) == (16, 8)
    sums = lab.leader.output("cd /srv/ring && sha256sum model-*")
    for node in lab.nodes:
        assert node.output("cd /var/lib/spark-vllm/models/*ring* && sha256sum model-*") == sums
        assert not observe.processes(node, r"_transfer\.(offer|relay)")
    assert received(far) - before > size

    rerun = lab.play(**options)
    assert rerun.changed == []
    assert not any(facts["survey"] for facts in rerun.results("Make the plan")["spark-01"]["facts"].values())


def refusal(lab, **options):
    before = [fabric.state(node) for node in lab.nodes]
    result = fabric.run(lab, ok=False, **options)
    assert [fabric.state(node) for node in lab.nodes] == before
    return result.stdout


def test_no_cable(lab):
    fabric.arrange(lab, [["spark-01:0", "spark-03:0"]], PAIR)
    said = refusal(lab)
    assert "[cable-missing]" in said
    assert "spark-01 port 0 (enp1s0f0np0) has a link, and no node of the inventory answers there" in said
    assert "spark-02 port 1 (enp1s0f1np1) has no cable" in said


def test_a_bond_in_a_file_and_a_live_bridge(lab):
    fabric.arrange(lab, CROSS, PAIR)
    bond = "network: {ethernets: {left: {match: {name: enp1s0f0np0}}}, bonds: {bond0: {interfaces: [left]}}}"
    lab.leader.write("/etc/netplan/40-bond.yaml", bond, 0o600)
    lab["spark-02"].run("ip link add br7 type bridge && ip link set enp1s0f1np1 master br7")
    try:
        said = refusal(lab)
    finally:
        lab["spark-02"].run("ip link delete br7")
    assert "[rail-bonded] spark-01: The rails (enp1s0f0np0) are in bond0, which /etc/netplan/40-bond.yaml" in said
    assert "[rail-bonded] spark-02: The rails (enp1s0f1np1) are in br7." in said


def test_a_subnet_clash(lab):
    fabric.arrange(lab, CROSS, PAIR)
    management = ip_interface(f"{lab.leader.address}/24").network
    said = refusal(lab, variables={"cx7_netplan_pool": str(management)})
    assert f"[subnet-clash] The rails' {management} overlaps {management}, which spark-01 routes over enP7s7" in said


def test_a_switch_without_jumbo_frames(lab):
    fabric.arrange(lab, [[f"{name}:0", "switch"] for name in PAIR], PAIR)
    with lab.small_frames("spark-02:0"):
        said = refusal(lab)
    assert "[rdma-retry-exceeded]" in said
    assert "one of 8972 bytes does not" in said


def test_a_firewall_between_the_peers(lab):
    fabric.arrange(lab, CROSS, PAIR)
    lab["spark-02"].run(
        "nft 'add table inet owner; add chain inet owner input { type filter hook input priority 0; };"
        "add rule inet owner input iifname != enP7s7 meta l4proto tcp drop'"
    )
    said = refusal(lab)
    assert "[firewall-blocks-peer] spark-01" in said
    assert "sudo ufw allow in on enp1s0f1np1" in said
