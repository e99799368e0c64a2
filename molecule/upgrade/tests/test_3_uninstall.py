from lab import observe, states


def test_uninstall_keeps_the_models_alone_unless_told(lab):
    lab.write_inventory(states.SHORT)
    lab.play(tags="uninstall")
    for node in lab.nodes:
        assert not observe.processes(node, "vllm|ray")
        assert node.output("ls -A /var/lib/spark-vllm").split() == ["models", "state"]
        assert node.output("find /var/lib/spark-vllm/models -name '*.safetensors'")
        assert not observe.files(node, "/opt/spark-vllm", "/etc/spark-vllm", "/etc/systemd/system/spark-*")
        assert "spark" not in node.output("nft list tables; ls /etc/netplan /etc/profile.d")
        assert "192.168." not in node.output("ip -4 address")
    assert lab.play(tags="uninstall").changed == []

    lab.play(tags="uninstall", variables={"spark_purge_models": True})
    for node in lab.nodes:
        assert not node.path("/var/lib/spark-vllm").exists()
        assert not node.host.user("spark-vllm").exists
