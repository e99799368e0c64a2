"""A cold start is mostly compiling, so all servers start side by side while the first tests run."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab import LabError
from lab_gpu import machine
from lab_gpu.pair import Modern, Pair, Single
from lab_gpu.sharing import SharedNode

# vLLM's own 256 would only add graphs to capture.
FEW = "--max-num-seqs 8"


def pytest_report_header():
    try:
        card = machine.card()
        return f"{card['name']}, driver {card['driver']}, vLLM {' and '.join(machine.versions())}"
    except LabError as error:
        raise pytest.UsageError(error) from error


def _safest(folder, version):
    pair = Pair(folder, version, spark_executor="native")
    pair.take_safer([choice.name for choice in pair.leader.setup.safer_choices])
    return pair


def _drafting(folder, version):
    env = {"PYTHONPATH": str(Path(__file__).parent), "VLLM_SERVER_DEV_MODE": "1"}
    return Single(folder, version, vllm_serve_args=f"{FEW} --worker-extension-cls damage.Damage", vllm_serve_env=env)


def _plain(folder, version):
    args, env = (
        f"{FEW} --no-enable-prefix-caching --enforce-eager --attention-backend triton_attn",
        {"VLLM_USE_FLASHINFER_SAMPLER": "0"},
    )
    return Single(folder, version, spark_speculation="off", vllm_serve_args=args, vllm_serve_env=env)


def _shared(folder, version):
    return SharedNode(folder, version, {"chat": machine.small_model(), "embed": machine.small_embedder()})


SERVERS = {
    "default": Pair,
    "shared": _shared,
    "safest": _safest,
    "drafting": _drafting,
    "plain": _plain,
    "modern": Modern,
}


@pytest.fixture(scope="session", params=machine.versions())
def version(request):
    return request.param


@pytest.fixture(scope="session")
def starts(request, version, tmp_path_factory):
    """Each server that a chosen test needs, with its start and the way to stop it."""
    needed = {name for item in request.session.items for name in item.fixturenames}
    with ExitStack() as all_stops, ThreadPoolExecutor(len(SERVERS)) as pool:
        found = {}
        for name in (name for name in SERVERS if name in needed):
            server = SERVERS[name](tmp_path_factory.mktemp(f"{name}-{version}-"), version)
            stop = all_stops.enter_context(ExitStack())
            found[name] = server, pool.submit(stop.enter_context, server.serving()), stop.close
        yield found


@pytest.fixture(autouse=True)
def _begin_with_the_starts(starts):
    pass


def _once_it_serves(name):
    @pytest.fixture(scope="session", name=name)
    def fixture(starts):
        server, start, stop = starts[name]
        start.result()
        yield server
        stop()

    return fixture


default, shared, safest, drafting, plain, modern = map(_once_it_serves, SERVERS)
