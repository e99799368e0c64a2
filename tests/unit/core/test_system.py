import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import gpu, host, processes
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.host import SystemFacts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.processes import Process, rivals
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.resources import Memory
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import environment, system
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.system import _driver_findings, _toolkit_findings
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse

GIB = 2**30
BANNER = "| NVIDIA-SMI 580.95.05    Driver Version: 580.95.05    CUDA Version: 13.0 |"
SESSION = "/user.slice/user-1000.slice/session-4.scope"
OURS = Process(10, "VLLM::Worker", "VLLM::Worker_TP0", "/system.slice/spark-ray.service", 90 * GIB)


def spark(row="NVIDIA GB10, 580.95.05, 12.1, 2411, 11.20, 0", **changes):
    return SystemFacts(**{"gpu": gpu.parse_gpu(row, BANNER), "nvcc": "13.0.88", **changes})


def test_a_gb10_that_hides_its_figures():
    card = gpu.parse_gpu("NVIDIA GB10, 580.95.05, 12.1, [N/A], [N/A], 3", BANNER)
    assert (card.name, card.cuda, card.clock_mhz, card.utilization) == ("NVIDIA GB10", "13.0", None, 3)
    assert gpu.parse_users("71, 2048\n72, [N/A]\n") == {71: 2 * GIB, 72: None}
    assert gpu.parse_nvcc("Cuda compilation tools, release 13.1, V13.1.7\n") == "13.1.7"


@pytest.mark.parametrize(
    ("system", "kinds"),
    [
        (spark(), []),
        (spark("NVIDIA GB10, 580.95.05, 12.1, 208, 4.10, 0"), []),
        (spark("NVIDIA GB10, 580.95.05, 12.1, 799, 19.00, 96"), ["gpu-low-power"]),
        (spark(nvcc="13.2.5"), ["ptx-toolchain-newer"]),
        (spark(nvcc="12.8.93"), ["cuda-toolkit-version"]),
        (spark(nvcc=""), ["cuda-toolkit-missing"]),
        (spark(gpu=gpu.Gpu(error="NVML: Driver/library version mismatch")), ["driver-mismatch"]),
        (spark(gpu=gpu.Gpu(error="/usr/bin/nvidia-smi is missing")), ["gpu-missing"]),
    ],
)
def test_driver_and_toolkit(system, kinds):
    found = [
        *_driver_findings(system, parse({}).cluster),
        *_toolkit_findings(system, parse({}).host, will_install=False),
    ]
    assert [finding.id for finding in found] == kinds


def test_a_toolkit_that_will_be_installed_is_not_missed():
    assert list(system._toolkit_findings(spark(nvcc=""), parse({}).host, will_install=True)) == []


def test_other_servers_are_named_with_the_command_that_stops_them():
    processes = [
        OURS,
        Process(20, "llama-server", "/opt/llama-server -m x", "/system.slice/llama.service", 30 * GIB),
        Process(30, "python3", "python3 train.py", f"/system.slice/docker-{'ab' * 32}.scope", 20 * GIB),
        Process(41, "raylet", "/v/ray/core/raylet --x", SESSION, 2 * GIB),
        Process(40, "gcs_server", "/v/ray/core/gcs_server", SESSION, GIB),
        Process(50, "vllm", "/v/bin/python /v/bin/vllm serve m", "/system.slice/ssh.service", GIB),
        Process(60, "less", "less notes on vllm serve", SESSION, 1000),
        Process(70, "nginx", "nginx", f"/system.slice/docker-{'cd' * 32}.scope", 1000),
    ]
    assert [(rival.kind, rival.stop) for rival in rivals(processes)] == [
        ("llama.cpp", "sudo systemctl stop llama.service"),
        ("container", "sudo docker stop abababababab"),
        ("Ray", "sudo kill 40 41"),
        ("vLLM", "sudo kill 50"),
    ]


def test_our_memory_where_the_driver_hides_it():
    small = Process(10, "w", "w", OURS.cgroup, 3 * GIB)
    other = Process(11, "x", "x", SESSION, 5 * GIB)
    assert processes.our_memory([OURS, other], {10: 87 * GIB}, used=100 * GIB) == 90 * GIB
    assert processes.our_memory([small, other], {10: None}, used=100 * GIB) == 95 * GIB


def test_listeners_say_whose_they_are():
    proxy = Process(21, "docker-proxy", "docker-proxy -proto tcp -host-port 8000", "/system.slice/docker.service", 1)
    text = (
        'LISTEN 0 128 [::]:6379 [::]:* users:(("gcs_server",pid=10,fd=9))\n'
        "LISTEN 0 64 127.0.0.53%lo:53 0.0.0.0:*\n"
        'LISTEN 0 4096 0.0.0.0:8000 0.0.0.0:* users:(("docker-proxy",pid=21,fd=4))\n'
    )
    assert [(it.address, it.port, it.ours, it.stop) for it in processes.parse_listeners(text, [OURS, proxy])] == [
        ("::", 6379, True, "sudo systemctl stop spark-ray.service"),
        ("127.0.0.53", 53, False, ""),
        ("0.0.0.0", 8000, False, "sudo docker stop $(sudo docker ps --quiet --filter publish=8000)"),
    ]


def test_memory_blocks_only_the_start_and_ours_counts_as_free():
    rival = processes.Rival("llama.cpp", "llama-server", 20, 60 * GIB, "sudo kill 20")
    (short,) = system._memory_findings(spark(memory=Memory(available=50 * GIB), rivals=[rival]), 97 * GIB)
    assert (short.id, short.blocks) == ("free-memory-startup", ("start",))
    assert "llama-server" in short.evidence
    assert "sudo kill 20" in short.fix
    assert list(system._memory_findings(spark(memory=Memory(available=15 * GIB, ours=97 * GIB)), 97 * GIB)) == []


def test_management_is_the_default_route_or_else_the_way_in():
    links = [
        {"ifname": name, "flags": ["LOWER_UP"], "addr_info": [{"local": address, "scope": "global"}]}
        for name, address in [("enp1s0f0np0", "203.0.113.1"), ("enP7s7", "192.0.2.5"), ("wlP9s9", "198.51.100.5")]
    ]
    links[1]["addr_info"].insert(0, {"local": "2001:db8::5", "scope": "global"})
    routes = [{"dev": "wlP9s9", "metric": 600}, {"dev": "enP7s7", "metric": 100}]
    assert host.pick_management(links, routes, "203.0.113.1") == host.Management("enP7s7", "192.0.2.5")
    assert host.pick_management(links, [], "198.51.100.5").interface == "wlP9s9"


def test_a_rank_finds_its_compilers_and_reports_nothing():
    env = environment.of_rank(Layout(), "/cuda", "/venv", {"MAX_JOBS": "1"})
    assert env["PATH"].startswith("/venv/bin:/cuda/bin:")
    assert (env["TRITON_PTXAS_PATH"], env["MAX_JOBS"]) == ("/cuda/bin/ptxas", "1")
    assert (env["VLLM_NO_USAGE_STATS"], env["RAY_USAGE_STATS_REPORT_URL"]) == ("1", "disabled")
