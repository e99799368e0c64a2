"""What fit.yml plans from: the facts that fresh Sparks would report, and the models as the controller finds them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, islice
from typing import Any

from ...module_utils._core.errors import SparkError
from ...module_utils._fabric.cables import Survey
from ...module_utils._fabric.facts import FabricFacts
from ...module_utils._fabric.netplan import FileSummary
from ...module_utils._fabric.rails import RailState
from ...module_utils._host.gpu import Gpu
from ...module_utils._host.host import Management, SystemFacts
from ...module_utils._host.resources import Memory
from ...module_utils._models import folder, harmony, hub
from ...module_utils._models.facts import ModelFacts, ModelRequest
from ...module_utils._models.model import CONTROLLER, Model, ModelError, ModelProblem, Source
from ...module_utils._ops.facts import NodeFacts
from ...module_utils._releases.facts import ReleaseFacts
from .._cluster.cluster import Cluster
from .._cluster.models import facts_request
from .._config import model_specs, values
from .._config.settings import Credentials, Settings
from .._core import controller
from .._knowledge.catalog import LOCK_PLATFORM, SPARK_DRIVER
from .._sizing.fit import GIB

# These would speak of the description alone: its netplan file, and how much of its memory is in use.
UNFOUNDED = ("fabric-adopted", "free-memory-startup", "build-slow", "build-memory-low")
_AMPLE_DISK = 2**60
_RING = 3

Cable = dict[str, int]  # the port of each host on it; with more than two, a switch


def cabling(nodes: int) -> str:
    return {1: "none", 2: "pair", _RING: "ring"}.get(nodes, "switch")


def names(known: Sequence[str], nodes: int) -> list[str]:
    """Return the nodes' names: the inventory's, as far as it has any, so that settings can name them."""
    usual = (name for number in count(1) if (name := f"spark-{number:02}") not in known)
    return [*known[:nodes], *islice(usual, max(nodes - len(known), 0))]


def context(settings: Settings, hosts: list[str], models: ModelFacts) -> Cluster:
    """Return what `--tags plan` would hand the planner."""
    cables, memory = _cables(hosts), int(settings.cluster.spark_fit_memory_gib * GIB)
    facts = {
        host: NodeFacts(
            system=_system(number, memory),
            fabric=_fabric(host, number, cables),
            survey=_survey(host, cables),
            build=ReleaseFacts(platform=LOCK_PLATFORM),
            models=replace(models, free=_AMPLE_DISK),
        )
        for number, host in enumerate(hosts, 1)
    }
    # The rails have addresses already, so that no setting of the owner's real network applies to them.
    adopting = settings.with_cluster(cx7_netplan_existing="adopt")
    return Cluster(hosts, dict.fromkeys(hosts, adopting), facts, frozenset({"plan"}))


def _system(number: int, memory: int) -> SystemFacts:
    major, minor = divmod(SPARK_DRIVER.gpu, 10)
    return SystemFacts(
        identity=str(number),
        arch="aarch64",
        os="DGX OS",
        python="3.12",
        cores=20,
        has_systemd=True,
        has_apt=True,
        memory=Memory(total=memory, available=memory),
        install_disk_free=_AMPLE_DISK,
        management=Management("enP7s7", f"192.0.2.{number}"),
        gpu=Gpu("NVIDIA GB10", SPARK_DRIVER.version, SPARK_DRIVER.cuda, f"{major}.{minor}"),
        nvcc=SPARK_DRIVER.cuda,
    )


def _cables(hosts: list[str]) -> list[Cable]:
    if cabling(len(hosts)) == "ring":
        return [{host: 0, onward: 1} for host, onward in zip(hosts, hosts[1:] + hosts[:1], strict=True)]
    return [dict.fromkeys(hosts, 0)] if hosts[1:] else []


def _netdev(port: int) -> str:
    """Return a port's first netdev. One rail is enough, since nothing is sent."""
    return f"enp1s0f{port}np{port}"


def _fabric(host: str, number: int, cables: list[Cable]) -> FabricFacts:
    rails = [
        RailState(
            device=f"rocep1s0f{cable[host]}",
            netdev=_netdev(cable[host]),
            port=cable[host],
            enabled=True,
            carrier=True,
            mtu=9000,
            ipv4=[f"192.168.{100 + index}.{number}/24"],
        )
        for index, cable in enumerate(cables)
        if host in cable
    ]
    netplan = FileSummary({rail.netdev: rail.ipv4 for rail in rails}, [])
    return FabricFacts(rails=rails, files={"/etc/netplan/40-cx7.yaml": netplan})


def _survey(host: str, cables: list[Cable]) -> Survey:
    own = [cable for cable in cables if host in cable]
    heard = [[_netdev(one[host]), peer, _netdev(port)] for one in own for peer, port in one.items() if peer != host]
    return Survey(heard, [_netdev(cable[host]) for cable in own])


_AT_ONCE = 8


def look_up(settings: Settings, credentials: Credentials) -> ModelFacts:
    request, env = (
        facts_request(settings, credentials, leader=True),
        controller.download_env(settings.host.spark_download_env),
    )
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        found = list(pool.map(lambda source: _resolve(source, request, env), request.sources))
    models = [one for one in found if isinstance(one, Model)]
    if any(map(harmony.is_needed, models)):
        models.append(harmony.vocabulary(request.harmony_url))
    return ModelFacts({model.key: model for model in models}, [one for one in found if isinstance(one, ModelProblem)])


def _resolve(source: Source, request: ModelRequest, env: Mapping[str, str]) -> Model | ModelProblem:
    try:
        if not source.revision:
            return replace(folder.measure(os.path.expanduser(source.name)), key=source.key)
        token = hub.find_token(request.token, env, os.path.expanduser("~"))
        return hub.Hub(env, token, request.token_is_given, CONTROLLER).resolve(source)
    except ModelError as error:
        return error.problem_of(source)
    except SparkError as error:
        return ModelError("setting-invalid", error.message, "").problem_of(source)
    except OSError as error:
        return folder.unreadable(source, error).problem_of(source)


_FIELDS = ("model", "draft_model")


def made_absolute(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variables, with each such path as site.yml would need it."""
    flat = {name: _path(given[name]) for field in _FIELDS if (name := model_specs.FLAT[field]) in given}
    more = {values.LISTED: _entries(given[values.LISTED])} if given.get(values.LISTED) else {}
    return {**given, **flat, **more}


def _path(value: Any) -> Any:
    """Return a folder's absolute path. As in vLLM, a folder that exists goes before a Hub id of the same name."""
    is_folder = isinstance(value, str) and (value.startswith(".") or os.path.isdir(value))
    return os.path.abspath(value) if is_folder else value


def _entry(item: Any) -> Any:
    if not isinstance(item, dict):
        return _path(item)
    return {name: _path(value) if name in _FIELDS else value for name, value in item.items()}


def _entries(value: Any) -> Any:
    try:
        if isinstance(value, dict) or str(value).lstrip().startswith("{"):
            return {key: _entry(item) for key, item in values.mapping(values.LISTED, value).items()}
        return [_entry(item) for item in values.items(values.LISTED, value)]
    except SparkError:
        return value  # reading the settings reports it
