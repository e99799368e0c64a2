"""What each node of a deployment needs to serve: its set-up, its environment and its units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

from ...module_utils._core import codec, versions
from ...module_utils._core.layout import Layout
from ...module_utils._core.records import digest
from ...module_utils._core.safe_text import is_secret_name
from ...module_utils._deploy.store import unit_name
from ...module_utils._runtime import gdn_kernels
from ...module_utils._runtime.commands import MEDIA_FLAG, MEDIA_VARIABLE
from ...module_utils._schema.deployment import DEFAULT, LOOPBACK, Executor, Member, Policy, Setup
from ...module_utils._schema.status import Service
from .._cluster import fabric_groups
from .._cluster.cluster import Cluster
from .._cluster.fabric import FabricPlan
from .._cluster.models import ModelPlan
from .._cluster.release import ReleasePlan
from .._config import fingerprints
from .._config.settings import ClusterSettings, HostSettings, ModelSpec
from .._core import resources, runtime
from .._engine.plan import EnginePlan


@dataclass(frozen=True)
class SetupInputs:
    """What a set-up is made from. With no model, it is for Ray alone. `group` is its part of the fabric."""

    spec: ModelSpec | None
    fabric: FabricPlan
    group: FabricPlan
    release: ReleasePlan
    executor: Executor
    envs: Mapping[str, dict[str, str]]  # of each node's services
    port_offset: int = 0
    model: ModelPlan | None = None
    engine: EnginePlan | None = None
    cache_bytes: int = 0
    is_sharing: bool = False

    @property
    def entry(self) -> str:
        return self.spec.name if self.spec else DEFAULT


def policy_of(settings: ClusterSettings) -> Policy:
    return Policy(**{field.name: getattr(settings, f"vllm_serve_{field.name}") for field in fields(Policy)})


def fingerprints_of(cluster: Cluster, spec: ModelSpec | None) -> dict[str, str]:
    return fingerprints.of_setup(spec, cluster.settings, {host: cluster.host_settings(host) for host in cluster.hosts})


def make(cluster: Cluster, inputs: SetupInputs) -> dict[str, Setup]:
    """Return each node's set-up by host, in rank order."""
    settings, nodes, model, engine = cluster.settings, inputs.group.nodes, inputs.model, inputs.engine
    api_host, gateway_address = way_from_leader(cluster, inputs.fabric, inputs.group.order[0])
    common = Setup(
        id="",
        executor=inputs.executor,
        rank=0,
        nodes=[Member(host, one.interface, one.mac, "" if one.dynamic else one.address) for host, one in nodes.items()],
        release=inputs.release.id,
        venv=inputs.release.venv,
        env={},
        api_host=api_host,
        api_port=settings.vllm_serve_backend_port + inputs.port_offset,
        cluster_port=settings.vllm_serve_cluster_port + inputs.port_offset,
        ray_port=settings.ray_cluster_port + inputs.port_offset,
        object_store_mib=settings.ray_cluster_object_store_mib,
        firewall=settings.vllm_serve_firewall,
        peers=[],
        link_local_on=[],
        own_variables=not_forwarded_env(list(inputs.envs.values())),
        services_digest=runtime.digest(*runtime.SERVICES),
        entry=inputs.entry,
        port_offset=inputs.port_offset,
    )
    if model and engine:
        common = replace(common, model=model.id, model_folders=model.folders, names=model.names)
        common = replace(common, arguments=engine.arguments, vision=engine.vision, task=engine.task)
    setups = {host: replace(common, rank=rank, env=inputs.envs[host]) for rank, host in enumerate(nodes)}
    safer = engine.safer_choices if engine else []
    name = digest(codec.encode(setups), [choice.name for choice in safer])[:12]
    fixed = [node for node in inputs.fabric.nodes.values() if not node.dynamic]
    rails = (rail.address for node in fixed for rail in node.rails)
    peers = {gateway_address, *(node.address for node in fixed), *rails} - {""}
    planned_from = fingerprints_of(cluster, inputs.spec)
    # Outside the id is what is no reason to restart: other nodes and deployments, advice, memory to the byte, and
    # code that the services do not run.
    return {
        host: replace(
            setup,
            id=name,
            runtime=str(cluster.layout.runtime),
            planner_digest=runtime.planner_digest(),
            gateway=cluster.leader,
            peers=sorted(peers),
            link_local_on=[node.interface] if (node := inputs.fabric.nodes[host]).dynamic else [],
            takes_turns=inputs.is_sharing,
            fingerprints=planned_from,
            safer_choices=safer,
            files=engine.files if engine else {},
            stall_advice=inputs.release.stall_advice,
            needed_bytes=engine.needed_bytes if engine else 0,
            cache_bytes=inputs.cache_bytes,
            max_model_len=engine.max_model_len if engine else 0,
            gives_logprobs=bool(engine and engine.gives_logprobs),
            has_chat_template=bool(model and model.has_chat_template) or "--chat-template" in setup.arguments,
        )
        for host, setup in setups.items()
    }


def way_from_leader(cluster: Cluster, fabric: FabricPlan, host: str) -> tuple[str, str]:
    """Return where a service listens on this host, and the leader's address if no rail with fixed ones joins them."""
    if host == cluster.leader:
        return LOOPBACK, ""
    if address := fabric_groups.address_for(fabric, host, cluster.leader):
        return address, ""
    return cluster.facts[host].system.management.address, cluster.facts[cluster.leader].system.management.address


_PATIENT = {
    # Our watchdog tells a slow start or a compile from a hang. vLLM's own clocks cannot.
    "VLLM_ENGINE_READY_TIMEOUT_S": "86400",
    "VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS": "3600",
    "RAY_DEDUP_LOGS": "0",  # or Ray drops a follower's lines that resemble the leader's
}
_PATIENT_COMPILED_GRAPHS = {"RAY_CGRAPH_get_timeout": "3600"}
_FIRST_WITHOUT_COMPILED_GRAPHS = (0, 33)
_WITH_GDN_KERNELS_IN_MEMORY = "0.33.0"  # by the FlashInfer that it pins
_OF_EACH_NODE = ("GLOO_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_SOCKET_IFNAME", "VLLM_HOST_IP")


def of_service(
    rank: Mapping[str, str], settings: ClusterSettings, host: HostSettings, spec: ModelSpec | None, version: str
) -> dict[str, str]:
    """Return a service's environment, less what the owner's null removes. The service itself adds VLLM_HOST_IP."""
    old = _PATIENT_COMPILED_GRAPHS if versions.numbers(version) < _FIRST_WITHOUT_COMPILED_GRAPHS else {}
    kept = {gdn_kernels.VARIABLE: "1"} if version == _WITH_GDN_KERNELS_IN_MEMORY else {}
    media = {MEDIA_VARIABLE: " ".join(_media_domains(settings, spec)) or None}
    wanted = {**_PATIENT, **old, **kept, **media, **rank, **(spec.env_on(host) if spec else host.vllm_serve_env)}
    return {name: value for name, value in wanted.items() if value is not None}


def _media_domains(settings: ClusterSettings, spec: ModelSpec | None) -> list[str]:
    """Return those of the setting and of the owner's own flag, whose place the service's flag takes."""
    own = (flag for flag in (spec.args.flags if spec else ()) if flag.name == MEDIA_FLAG and flag.value)
    return [*settings.vllm_serve_media_domains, *(word for flag in own for word in flag.words[1:] or [str(flag.value)])]


def not_forwarded_env(envs: Sequence[Mapping[str, str]]) -> list[str]:
    names = {name for env in envs for name in env}
    differing = {name for name in names if len({env.get(name) for env in envs}) > 1}
    return sorted({*_OF_EACH_NODE, *differing, *filter(is_secret_name, names)})


def unit_texts(layout: Layout, name: str) -> dict[str, str]:
    """Return the text of each of a deployment's units, by its name."""
    shared = {"layout": layout, "deployment": name, "ray": unit_name(name, Service.RAY)}
    return {unit_name(name, one): resources.render("service.j2", service=one.value, **shared) for one in Service}
