"""The types that an inventory is read into. The roles' argument specs have each variable's default and meaning.

None stands for `auto`. A variable with a bad value has its default, so that planning goes on and finds more.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from typing import Any, Literal

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._models.model import Source
from ...module_utils._ops.journal import MOST_LINES
from .._core import resources, runtime
from . import build_readers as build
from . import gateway_readers, readers, values
from .flags import SPECULATIVE, Flags
from .gateway_readers import Tls, TlsMode
from .readers import Reader, between, each, or_auto
from .values import Prune, VariableNames

# What holds a variable's effect: the set-ups, a record of its own on the nodes, or nothing once the run has ended.
Effect = Literal["setup", "record", "run"]
WantedState = Literal["always", "on_demand", "never"]


@dataclass(frozen=True)
class Rule:
    """How a variable is read, if not by its type alone. A bad value holds up `part` of the plan, or all of it."""

    reader: Reader | None = None
    part: str = ""
    effect: Effect = "setup"


def _rule(reader: Reader | None = None, part: str = "", effect: Effect = "setup") -> Any:
    return field(metadata={"rule": Rule(reader, part, effect)})


@dataclass(frozen=True)
class Problem:
    """A variable that cannot be read. It holds up `part` of the plan, or all of it if that is empty."""

    name: str
    message: str
    part: str


@dataclass(frozen=True, kw_only=True)
class ReleaseSpec:
    """Which vLLM is wanted: the vllm_build_ variables that make one release differ from another."""

    profile: str = _rule(build.profile, "release")
    version: str = _rule(build.version, "release")
    repo: str = _rule(build.repo, "release")
    ref: str = _rule(build.ref, "release")
    patches: list[list[str]] = _rule(build.patches, "release")
    torch: str = _rule(build.torch_version, "release")
    torchvision: str = _rule(build.version, "release")
    torchaudio: str = _rule(build.version, "release")
    torch_index: str = _rule(build.index, "release")
    triton: str = _rule(build.upgrade, "release")
    nccl: str = _rule(build.upgrade, "release")
    ray: str = _rule(build.version, "release")
    packages: list[str] = _rule(build.requirements, "release")
    overrides: list[str] = _rule(build.requirements, "release")
    exclude: list[str] = _rule(build.excluded, "release")
    resolve_before: str = _rule(build.date, "release")
    requirements: list[str] = _rule(build.requirements, "release")
    env: dict[str, str] = _rule(build.env, "release")


@dataclass(frozen=True)
class Imported:
    """What a model takes from its recipe. `replaced` and `left_out` have a reason for each thing that it does not."""

    label: str = ""
    args: Flags = field(default_factory=Flags)
    env: dict[str, str] = field(default_factory=dict)
    most_nodes: int = 0
    taken: list[str] = field(default_factory=list)  # besides flags and variables
    replaced: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    lacks: list[str] = field(default_factory=list)
    missing_template: str = ""
    model: str = ""  # the recipe's own, if the spec serves another
    architecture: list[str] = field(default_factory=list)  # of that model, if the Hub has told
    fetched: dict[str, str] = field(default_factory=dict)  # a digest of each part that comes from an address


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """One model to serve, from an entry of spark_models or from the flat variables.

    `name` is its first deployment's, and `key` the owner's name for it, if they gave one. `variables` has the name
    under which the owner writes each field, and each flag knows whether it is theirs or the recipe's.
    """

    model: Source = _rule(readers.model, "model")  # it may have no name until the recipe has been read
    recipe: str = _rule(readers.recipe, "model")
    hosts: list[str] = _rule(readers.distinct, "model")
    max_model_len: int | None = _rule(or_auto(values.tokens), "engine")
    gpu_memory_utilization: float | None = _rule(or_auto(values.fraction), "engine")
    tensor_parallel_size: int | None = _rule(or_auto(between(1, 1024)), "engine")
    pipeline_parallel_size: int | None = _rule(or_auto(between(1, 1024)), "engine")
    kv_cache_dtype: str | None = _rule(or_auto(readers.kv_dtype), "engine")
    speculation: Flags = _rule(readers.speculation, "engine")
    executor: str = _rule()
    trust_remote_code: bool | None = _rule(or_auto(values.flag), "engine")
    ignore_fit: bool = _rule()
    revision: str = _rule()
    names: list[str] = _rule(readers.model_names, "model")
    args: Flags = _rule(readers.args, "engine")
    draft_model: Source | None = _rule(readers.optional_model, "model")
    name: str
    key: str
    variables: VariableNames
    release: ReleaseSpec
    start: WantedState = "always"
    env: dict[str, str | None] = field(default_factory=dict)
    replicas: int = 1
    imported: Imported = field(default_factory=Imported)
    fingerprints: dict[str, str] = field(default_factory=dict)  # once its files have been read

    @property
    def deployments(self) -> list[str]:
        """Return its replicas' names. The first has no number, so that adding a replica leaves it running."""
        return [self.name, *(f"{self.name}-{number}" for number in range(2, self.replicas + 1))]

    @property
    def args_with_speculation(self) -> Flags:
        """Return the owner's flags. Where both speak of speculation they must agree, which the engine's plan checks."""
        has_own = any(flag.words for flag in self.args.flags if flag.name in SPECULATIVE)
        return self.args if has_own else self.args.over(self.speculation)

    @property
    def all_args(self) -> Flags:
        """Return the owner's flags over the recipe's."""
        return self.args_with_speculation.amending(self.imported.args)

    def env_on(self, host: HostSettings) -> dict[str, str | None]:
        """Return the variables for its rank on one node: the recipe's, under the node's, under its own."""
        return {**self.imported.env, **host.vllm_serve_env, **self.env}

    def about(self, findings: Iterable[Finding]) -> list[Finding]:
        """Return the findings, each headed by this model's name unless it is `default`."""
        return [replace(one, evidence=self._heading + one.evidence) for one in findings]

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Head an error in the same way."""
        try:
            yield
        except SparkError as error:
            raise SparkError(self._heading + error.message, **error.details) from None

    @property
    def _heading(self) -> str:
        return f"{self.variables.entry}: " if self.variables.entry else ""


@dataclass(frozen=True, kw_only=True)
class HostSettings:
    """The variables that may differ from node to node."""

    spark_download_env: dict[str, str] = _rule(effect="run")
    spark_cuda_home: str = _rule(readers.path)
    spark_gpu_clock_mhz: int | None = _rule(or_auto(between(1000, 4000)), effect="record")  # less looks stuck
    cuda_env_install_toolkit: bool = _rule(effect="run")
    cx7_netplan_addresses: list[str] = _rule(each(readers.rail_network), "fabric")
    vllm_build_apt_packages: list[str] = _rule(effect="run")
    vllm_build_keep: int = _rule(between(1), "release", "run")
    model_sync_search_dirs: list[str] = _rule(effect="run")
    model_sync_verify: bool = _rule(effect="run")
    vllm_serve_env: dict[str, str | None] = _rule(readers.server_env, "serve")


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    """The variables of which only the leader's count. `models` has `default` first."""

    spark_only: str = _rule(effect="run")
    spark_transport: Literal["roce", "tcp"] = _rule()
    spark_fabric_proof: Literal["auto", "always", "never"] = _rule(effect="run")
    spark_accelerator: Literal["cuda", "cpu"] = _rule()
    spark_cuda_compat: str = _rule(readers.cuda_compat, "release")
    spark_user: str = _rule(readers.account)
    spark_install_dir: str = _rule(readers.own_folder)
    spark_data_dir: str = _rule(readers.own_folder)
    spark_config_dir: str = _rule(readers.own_folder)
    spark_report_format: Literal["text", "json"] = _rule(effect="run")
    spark_report_dir: str = _rule(effect="run")
    spark_logs_since: int = _rule(partial(values.seconds, most_days=90), "logs", "run")
    spark_logs_lines: int = _rule(between(20, MOST_LINES), "logs", "run")
    spark_logs_all: bool = _rule(None, "logs", "run")
    spark_purge_models: bool = _rule(effect="run")
    spark_bench_prompts: list[str] = _rule(each(values.text), "bench", "run")
    spark_bench_concurrency: list[int] = _rule(readers.concurrencies, "bench", "run")
    spark_bench_input_tokens: int = _rule(between(2), "bench", "run")
    spark_bench_output_tokens: int = _rule(between(2), "bench", "run")
    spark_tune_minutes: int = _rule(between(1, 1440), "tune", "run")
    spark_tune_for: Literal["stream", "throughput", "agents"] = _rule(None, "tune", "run")
    spark_tune_lossy: bool = _rule(None, "tune", "run")
    spark_use_tuned: bool = _rule()
    spark_monitoring: bool = _rule(None, "serve", "record")
    spark_monitoring_allow: list[str] = _rule(each(readers.allowed_network), "serve")
    spark_monitoring_alertmanagers: list[str] = _rule(each(readers.alertmanager), "serve")
    spark_monitoring_port: int = _rule(between(1024, 65535), "serve")
    spark_monitoring_exporter_port: int = _rule(between(1024, 65535), "serve")
    spark_monitoring_memory_mib: int = _rule(between(256, 65536), "serve")
    spark_monitoring_disk_mib: int = _rule(between(512, 2**22), "serve")
    spark_monitoring_days: int = _rule(between(1, 3650), "serve")
    spark_fit_nodes: list[int] = _rule(readers.node_counts, effect="run")
    spark_fit_memory_gib: float = _rule(readers.node_memory, effect="run")
    cx7_netplan_mode: Literal["static", "link_local"] = _rule()
    cx7_netplan_pool: str | None = _rule(or_auto(readers.rail_network), "fabric")
    cx7_netplan_mtu: int = _rule(between(1280, 9978), "fabric")
    cx7_netplan_existing: Literal["adopt", "replace"] = _rule(effect="run")
    cx7_netplan_revert_after: int = _rule(between(5, 3600), "fabric", "run")
    vllm_build_update: bool = _rule(effect="run")
    vllm_build_jobs: int = _rule(between(0, 1024), "release", "run")
    model_sync_extra_models: list[Source] = _rule(readers.models, "model", "run")
    model_sync_update: bool = _rule(effect="run")
    model_sync_prune: Prune = _rule(values.prune, "model", "run")
    model_sync_harmony_url: str = _rule(effect="run")
    ray_cluster_port: int = _rule(between(1024, 65534), "serve")
    ray_cluster_object_store_mib: int = _rule(between(80, 65536), "serve")
    vllm_serve_host: str = _rule(readers.address, "serve", "record")
    vllm_serve_port: int = _rule(between(1024, 65535), "serve", "record")
    vllm_serve_backend_port: int = _rule(between(1024, 65000), "serve")
    vllm_serve_keys: list[str] | None = _rule(gateway_readers.key_names, "serve", "record")  # None: not mentioned
    vllm_serve_tls: TlsMode = _rule(gateway_readers.tls, "serve", "record")
    vllm_serve_hostnames: list[str] = _rule(gateway_readers.hosts, "serve", "record")
    vllm_serve_media_domains: list[str] = _rule(gateway_readers.hosts, "serve")
    vllm_serve_allowed_origins: list[str] = _rule(gateway_readers.origins, "serve", "record")
    vllm_serve_drain_seconds: int = _rule(between(0, 86400), "serve", "record")
    vllm_serve_rotate_key: bool = _rule(effect="run")
    vllm_serve_require_key: bool = _rule(effect="record")
    vllm_serve_open_metrics: bool = _rule(effect="record")
    vllm_serve_judge_answers: bool = _rule(effect="record")
    vllm_serve_env_file: str = _rule(effect="run")
    vllm_serve_firewall: bool = _rule()
    vllm_serve_cluster_port: int = _rule(between(1024, 65534), "serve")
    vllm_serve_hang_seconds: int = _rule(between(0, 86400), "serve", "record")
    vllm_serve_load_stall_seconds: int = _rule(between(10, 86400), "serve", "record")
    vllm_serve_peer_seconds: int = _rule(between(3, 3600), "serve", "record")
    vllm_serve_wait_seconds: int = _rule(between(5, 86400), "serve", "record")
    vllm_serve_restart_limit: int = _rule(between(0, 1000), "serve", "record")
    vllm_serve_restart_delay_seconds: int = _rule(between(0, 300), "serve", "record")
    vllm_serve_memory_floor_mib: int = _rule(between(0, 2**20), "serve", "record")
    models: list[ModelSpec]
    release: ReleaseSpec
    executor: str  # spark_executor, for Ray alone where there is no model
    forbids_remote_code: bool  # spark_trust_remote_code=false, which also holds for what the nodes have stored
    problems: list[Problem]

    @property
    def layout(self) -> Layout:
        folders = self.spark_install_dir, self.spark_data_dir, self.spark_config_dir
        return Layout(self.spark_user, *folders, runtime_id=runtime.digest())


@dataclass(frozen=True)
class Settings:
    """All that one host's variables say, but for the secrets.

    `digests` has each variable that is not at its default, secrets too: by these two hosts or roles are compared.
    """

    cluster: ClusterSettings
    host: HostSettings
    digests: dict[str, str] = field(default_factory=dict, compare=False)

    def with_cluster(self, **changes: Any) -> Settings:
        return replace(self, cluster=replace(self.cluster, **changes))


@dataclass(frozen=True, repr=False)
class Credentials:
    """The secrets. They are apart from the settings, which verbose output shows."""

    model_sync_hf_token: str = _rule(readers.secret, "model", "run")
    vllm_serve_api_key: str = _rule(readers.api_key, "serve", "record")
    vllm_serve_tls: Tls = _rule(gateway_readers.tls, "serve", "record")

    @property
    def texts(self) -> list[str]:
        return list(filter(None, (self.model_sync_hf_token, self.vllm_serve_api_key)))

    @property
    def hub_token(self) -> str:
        """Return the token that the controller has. The leader may have another."""
        return self.model_sync_hf_token or os.environ.get("HF_TOKEN", "")


def variables_of(kind: type) -> dict[str, str]:
    """Return the flat variable that gives each field of one of these types."""
    names = [one.name for one in fields(kind) if one.metadata]
    if kind is ModelSpec:
        return {name: VariableNames()[name] for name in names}
    return {name: f"vllm_build_{name}" if kind is ReleaseSpec else name for name in names}


RULES: Mapping[str, Rule] = {
    variables_of(kind)[one.name]: one.metadata["rule"]
    for kind in (ClusterSettings, HostSettings, ModelSpec, ReleaseSpec, Credentials)
    for one in fields(kind)
    if one.metadata
}


def read(variable: str, value: Any, written_as: str = "") -> Any:
    """Return a value in the type of a flat variable. An error names it as the owner has written it."""
    option, name = resources.options()[variable], written_as or variable
    found = (RULES[variable].reader or readers.BY_TYPE[option["type"]])(name, value)
    if "choices" in option and found not in option["choices"]:
        raise SparkError(f"{name} is {found!r}. It must be one of {', '.join(option['choices'])}.")
    return found


@cache
def default(variable: str) -> Any:
    """Return a flat variable's default. Callers share it, and must not change it."""
    return read(variable, resources.options()[variable]["default"])
