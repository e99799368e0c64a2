"""The readers of ibdev2netdev, NCCL's log and perftest."""

import sys

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from ansible_collections.dgx_spark.vllm.plugins.filter.nccl_transport import nccl_transport
from ansible_collections.dgx_spark.vllm.plugins.filter.parse_ibdev2netdev import parse_ibdev2netdev
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import proc
from ansible_collections.dgx_spark.vllm.plugins.module_utils._nccl.environment import Selector
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma import measure

PIECES = [
    *(
        "==>",
        " port ",
        " (Up)",
        "(",
        ")",
        "0000:01:00.0 ",
        " - ",
        "\x1b[",
        "\n",
        "\r",
        " ",
        "1",
        "9" * 30,
        ".",
        ":",
        ",",
    ),
    *("NET/IB : Using ", "[0]", "/RoCE", "via NET/", "NET/Socket : Using", "Using network ", "IB", "^", "="),
    *("#bytes", "BW average[Gb/sec]", "t_avg[usec]", "[", "]"),
]
NOISE = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=60).map("".join)
NAME = st.from_regex(r"[a-z][A-Za-z0-9_]{0,12}", fullmatch=True)
TABLE = " #bytes  #iterations  BW peak[{0}]  BW average[{0}]  MsgRate[Mpps]\n 65536  9000  0.00  {1}  0.2\n"


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(NOISE)
def test_any_text_gives_a_result_of_the_right_shape(text):
    assert all(isinstance(link["port"], int) and link["device"] for link in parse_ibdev2netdev(text))
    assert nccl_transport(text)["transport"] in ("ib", "socket", "unknown")
    assert (measure.parse_bandwidth_gbps(text) or 0) >= 0
    assert (measure.parse_latency_us(text) or 0) >= 0
    assert Selector.parse(text).selects("mlx5_0", 1) in (True, False)


def test_no_long_repetition_makes_a_parser_hang(request):
    """Quadratic work on these would take hours, so the limit is no measure of speed."""
    script = f"""
from ansible_collections.dgx_spark.vllm.plugins.module_utils._nccl.results import read_transport
from ansible_collections.dgx_spark.vllm.plugins.module_utils._rdma import links, measure
for piece in {PIECES!r}:
    text = "#bytes " + piece * (200_000 // len(piece)) + " port 1 ==> x (Up)"
    links.parse_ibdev2netdev(text), read_transport(text), measure.parse_bandwidth_gbps(text)
"""
    done = proc.run([sys.executable, "-c", script], False, 300, cwd=request.config.rootpath / "collections")
    assert (done.returncode, done.stderr) == (0, "")


@seed(2)
@settings(deadline=None, database=None)
@given(NAME, st.integers(1, 8), NAME, st.booleans(), st.sampled_from(["", "Two-Port (QSFP) card, port 2 unused"]))
def test_a_row_reads_back_plain_or_verbose(device, port, netdev, up, description):
    left = f"0002:01:00.1 {device} (MT4129 - X-1) {description} fw 28.1 port {port} (ACTIVE)" if description else None
    row = f"{left or f'{device} port {port}'} ==> {netdev} ({'Up' if up else 'Down'})"
    assert parse_ibdev2netdev(f"a warning\r\n{row}\r\n") == [
        {"device": device, "port": port, "netdev": netdev, "up": up}
    ]


@pytest.mark.parametrize(
    ("lines", "transport", "devices"),
    [
        (
            ["NET/IB : Using [0]rdA:1/RoCE [1]rdB:1/RoCE [RO]; OOB lan0:192.0.2.1<0>", "Using network IB"],
            "ib",
            ["rdA", "rdB"],
        ),
        (
            [
                "NET/IB : Using [RO]; OOB lan0:192.0.2.1<0>",
                "NET/Socket : Using [0]lan0:192.0.2.1<0>",
                "Using network Socket",
            ],
            "socket",
            ["lan0"],
        ),
        (["Channel 00/0 : 0[0] -> 1[0] [send] via NET/IBext_v9/0"], "ib", []),
        (["Bootstrap: Using lan0:192.0.2.1<0>"], "unknown", []),
    ],
)
def test_the_transport_behind_prefixes_and_colours(lines, transport, devices):
    log = "".join(f"\x1b[36m(Worker pid=7)\x1b[0m node:7:7 [0] NCCL INFO {line}\n" for line in lines)
    assert nccl_transport(log) == {"transport": transport, "devices": devices}


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("mlx5_1", ["mlx5_1", "mlx5_10"]),
        ("=mlx5_1", ["mlx5_1"]),
        ("^mlx5_1", ["roceP2"]),
        ("rocep", []),
        ("mlx5_1:2", []),
    ],
)
def test_nccls_matching_rules(text, selected):
    assert [name for name in ("mlx5_1", "mlx5_10", "roceP2") if Selector.parse(text).selects(name, 1)] == selected


@pytest.mark.parametrize(("unit", "figure", "gbps"), [("Gb/sec", "101.25", 101.25), ("MiB/sec", "1000.00", 8.39)])
def test_bandwidth_takes_its_unit_from_the_header(unit, figure, gbps):
    assert measure.parse_bandwidth_gbps(TABLE.format(unit, figure)) == gbps
