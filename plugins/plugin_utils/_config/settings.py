"""One host's variables, each read once into its type. The roles' argument specs have their defaults and meanings."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ...module_utils._core import codec
from ...module_utils._core.digest import digest
from ...module_utils._core.errors import SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._models.model import Source
from ...module_utils._schema.deployment import DEFAULT
from .._core import resources, runtime
from . import flags, model_spec, pasted, reach, readers, values
from .flags import Flags
from .gateway_readers import Tls, TlsMode
from .model_spec import Entry, Imported
from .values import Prune

# Under [all:vars], Ansible takes a comment for part of the value. One with quotes or braces may be inside JSON.
_COMMENT = re.compile(r"\s+[#;]\s[^\"{}\[\]\n]*$")
# Ansible leaves the outer quotes on a value that has the same kind inside: a mapping, a list, or flags with JSON.
_QUOTED = re.compile(r"""\s*(["'])(\{.*\}|\[.*\]|(?:--[\w.-]+[ =]|vllm ).*'\{".*)\1(?:\s+[#;].*)?\s*""")
_SECRETS = ("model_sync_hf_token", "vllm_serve_api_key")


@dataclass(frozen=True)
class Problem:
    """A value that cannot be read. `part` of the plan is held up by it, or all if that is empty."""

    name: str
    message: str
    part: str


@dataclass(frozen=True)
class Credentials:
    """Apart from the settings, which verbose output shows."""

    model_sync_hf_token: str = field(repr=False)
    vllm_serve_api_key: str = field(repr=False)
    vllm_serve_tls: Tls = field(repr=False)

    @property
    def texts(self) -> list[str]:
        return list(filter(None, (self.model_sync_hf_token, self.vllm_serve_api_key)))


@dataclass(frozen=True)
class Settings:
    """None stands for `auto`. In place of a bad value it has the default, so that planning goes on."""

    spark_model: Source | None
    spark_recipe: str
    spark_models: list[Entry]
    spark_hosts: list[str]
    spark_only: str
    spark_model_revision: str
    spark_max_model_len: int | None
    spark_gpu_memory_utilization: float | None
    spark_tensor_parallel_size: int | None
    spark_pipeline_parallel_size: int | None
    spark_kv_cache_dtype: str | None
    spark_speculation: Flags
    spark_executor: Literal["auto", "ray", "native"]
    spark_trust_remote_code: bool | None
    spark_ignore_fit: bool
    spark_transport: Literal["roce", "tcp"]
    spark_fabric_proof: Literal["auto", "always", "never"]
    spark_accelerator: Literal["cuda", "cpu"]
    spark_cuda_home: str
    spark_cuda_compat: str
    spark_gpu_clock_mhz: int | None
    spark_download_env: dict[str, str]
    spark_user: str
    spark_install_dir: str
    spark_data_dir: str
    spark_config_dir: str
    spark_report_format: Literal["text", "json"]
    spark_report_dir: str
    spark_logs_since: int  # seconds
    spark_logs_lines: int
    spark_logs_all: bool
    spark_purge_models: bool
    spark_bench_prompts: list[str]
    spark_bench_concurrency: list[int]
    spark_bench_input_tokens: int
    spark_bench_output_tokens: int
    spark_tune_minutes: int
    spark_tune_for: Literal["stream", "throughput", "agents"]
    spark_tune_lossy: bool
    spark_use_tuned: bool
    spark_monitoring: bool
    spark_monitoring_allow: list[str]
    spark_monitoring_alertmanagers: list[str]
    spark_monitoring_port: int
    spark_monitoring_exporter_port: int
    spark_monitoring_memory_mib: int
    spark_monitoring_disk_mib: int
    spark_monitoring_days: int
    spark_fit_nodes: list[int]
    spark_fit_memory_gib: float

    cuda_env_install_toolkit: bool

    cx7_netplan_mode: Literal["static", "link_local"]
    cx7_netplan_pool: str | None
    cx7_netplan_addresses: list[str]
    cx7_netplan_mtu: int
    cx7_netplan_existing: Literal["adopt", "replace"]
    cx7_netplan_revert_after: int

    vllm_build_profile: str
    vllm_build_version: str
    vllm_build_repo: str
    vllm_build_ref: str
    vllm_build_update: bool
    vllm_build_patches: list[list[str]]
    vllm_build_torch: str
    vllm_build_torchvision: str
    vllm_build_torchaudio: str
    vllm_build_torch_index: str
    vllm_build_triton: str
    vllm_build_nccl: str
    vllm_build_ray: str
    vllm_build_packages: list[str]
    vllm_build_overrides: list[str]
    vllm_build_exclude: list[str]
    vllm_build_resolve_before: str
    vllm_build_requirements: list[str]
    vllm_build_env: dict[str, str]
    vllm_build_apt_packages: list[str]
    vllm_build_jobs: int
    vllm_build_keep: int

    model_sync_draft_model: Source | None
    model_sync_extra_models: list[Source]
    model_sync_search_dirs: list[str]
    model_sync_update: bool
    model_sync_verify: bool
    model_sync_prune: Prune
    model_sync_harmony_url: str

    ray_cluster_port: int
    ray_cluster_object_store_mib: int

    vllm_serve_host: str
    vllm_serve_port: int
    vllm_serve_backend_port: int
    vllm_serve_keys: list[str] | None  # None: not mentioned
    vllm_serve_tls: TlsMode
    vllm_serve_hostnames: list[str]
    vllm_serve_media_domains: list[str]
    vllm_serve_allowed_origins: list[str]
    vllm_serve_drain_seconds: int
    vllm_serve_model_names: list[str]
    vllm_serve_args: Flags
    vllm_serve_env: dict[str, str | None]
    vllm_serve_rotate_key: bool
    vllm_serve_require_key: bool
    vllm_serve_open_metrics: bool
    vllm_serve_judge_answers: bool
    vllm_serve_env_file: str
    vllm_serve_firewall: bool
    vllm_serve_cluster_port: int
    vllm_serve_hang_seconds: int
    vllm_serve_load_stall_seconds: int
    vllm_serve_peer_seconds: int
    vllm_serve_wait_seconds: int
    vllm_serve_restart_limit: int
    vllm_serve_restart_delay_seconds: int
    vllm_serve_memory_floor_mib: int

    problems: list[Problem]
    # Of `default`: the variables before its pasted command, and its recipe once that has been read.
    pasted_env: dict[str, str | None] = field(default_factory=dict)
    imported: Imported = field(default_factory=Imported)
    fingerprints: dict[str, dict[str, str]] = field(default_factory=dict)  # by entry, once its files have been read
    # Of each variable that is not at its default, secrets too: by these a later role sees that it was given others.
    digests: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def layout(self) -> Layout:
        folders = self.spark_install_dir, self.spark_data_dir, self.spark_config_dir
        return Layout(self.spark_user, *folders, runtime_id=runtime.digest())

    @property
    def entries(self) -> list[Entry]:
        """All models to serve, `default` first."""
        flat = {name: getattr(self, variable) for name, variable in model_spec.FLAT.items()}
        flat.update(model=self.spark_model or Source(""), env=self.pasted_env, imported=self.imported)
        return [*([Entry(DEFAULT, "", **flat)] if self.spark_model or self.spark_recipe else []), *self.spark_models]

    def with_entries(self, found: list[Entry]) -> Settings:
        settings = next((self._with_default(entry) for entry in found if entry.name == DEFAULT), self)
        return replace(settings, spark_models=[entry for entry in found if entry.name != DEFAULT])

    def of(self, entry: Entry) -> Settings:
        """As if that entry were the one model."""
        env = {**entry.imported.env, **self.vllm_serve_env, **entry.env}
        return replace(self._with_default(entry), vllm_serve_env=env, spark_models=[])

    def _with_default(self, entry: Entry) -> Settings:
        flat = {variable: getattr(entry, name) for name, variable in model_spec.FLAT.items()}
        return replace(self, **flat, pasted_env=entry.env, imported=entry.imported)


def parse_all(
    given: Mapping[str, Any], unset: Collection[str] = (), *, is_complete: bool = True
) -> tuple[Settings, Credentials]:
    """Return the settings and the secrets. `unset` names those in `given` that have only their role's default.

    `is_complete` is false where `given` may lack a model that is served, as a follower's variables may.
    """
    given = {name: value if name in _SECRETS else _unquoted(value) for name, value in given.items()}
    found: dict[str, Any] = {model_spec.SETTING: []}
    own: dict[str, Any] = {}
    problems, unusual = [], {}
    for name, option in resources.options().items():
        if name != model_spec.SETTING:
            found[name] = readers.read(name, option["default"])
        if (value := given.get(name)) is None:
            continue
        if name in (model_spec.SETTING, flags.SETTING):
            unusual.update({name: values.plain(value)} if value else {})
            continue
        try:
            read = readers.read(name, value if option.get("no_log") else _uncommented(value))
            unusual.update({} if read == found[name] else {name: read})
            own.update({} if name in unset else {name: read})
            found[name] = read
        except SparkError as error:
            unusual[name] = values.plain(value)
            problems.append(Problem(name, error.message, readers.part_of(name)))
    line = pasted.read({} if given.get(flags.SETTING) is None else given[flags.SETTING])
    problems += _read_command_lines(given, line, own, found)
    may_have_default = {"spark_model", "spark_recipe"} & set(unusual) or found["spark_model"] or line.mistakes
    if is_complete and found[model_spec.SETTING] and not may_have_default:
        problems += [Problem(*one, "engine") for one in reach.unreached(own, line, found[model_spec.SETTING])]
    tls = found["vllm_serve_tls"]
    found["vllm_serve_tls"] = tls.mode
    credentials = Credentials(found.pop("model_sync_hf_token"), found.pop("vllm_serve_api_key"), tls)
    if credentials.vllm_serve_api_key and found["vllm_serve_rotate_key"]:
        said = "vllm_serve_api_key and vllm_serve_rotate_key are both set. To rotate a given key, change it."
        problems.append(Problem("vllm_serve_api_key", said, "serve"))
    digests = {name: short_digest(value) for name, value in unusual.items()}
    return _with_distrust(Settings(**found, problems=problems, digests=digests)), credentials


def short_digest(value: object) -> str:
    """Return a digest that tells a change, and is too short to confirm a guess at a secret."""
    return digest(codec.encode(value))[:6]


def _with_distrust(settings: Settings) -> Settings:
    """Return the settings with spark_trust_remote_code=false in every entry, and a problem for what defies a false."""
    trusted, listed = settings.spark_trust_remote_code, settings.spark_models
    problems = [
        Problem(flags.SETTING if entry.name == DEFAULT else model_spec.SETTING, said, "engine")
        for entry in settings.entries
        for said in reach.against_distrust(entry, trusted)
    ]
    if trusted is False:
        listed = [replace(entry, trust_remote_code=False) for entry in listed]
    return replace(settings, spark_models=listed, problems=[*settings.problems, *problems])


def unfilled(name: str, value: Any, why: str) -> Problem:
    """A variable that Ansible could not template."""
    said = f"Ansible cannot fill in the template or vault in {name}."
    if not resources.options()[name].get("no_log"):
        is_json = re.search(r'\{\{\s*\\?"', str(value))
        said += " Its JSON has doubled braces, which only a recipe's file needs. Make them single." if is_json else ""
        said += f"\n{why.rstrip('.')}."
    return Problem(name, said, "")


def _unquoted(value: Any) -> Any:
    return match[2] if isinstance(value, str) and (match := _QUOTED.fullmatch(value)) else value


def _uncommented(value: Any) -> Any:
    return _COMMENT.sub("", value) if isinstance(value, str) else value


def _read_command_lines(
    given: Mapping[str, Any], line: pasted.Pasted, own: Mapping[str, Any], found: dict[str, Any]
) -> list[Problem]:
    """Adds to `found` the two settings that hold command lines, and the variables that their flags give."""
    problems, claims = [], line.claims
    try:
        listed = {} if given.get(model_spec.SETTING) is None else _uncommented(given[model_spec.SETTING])
        found[model_spec.SETTING], of_entries, mistakes = model_spec.read(listed)
        claims = claims + of_entries
        problems += [Problem(model_spec.SETTING, mistake, "engine") for mistake in mistakes]
    except SparkError as error:
        problems.append(Problem(model_spec.SETTING, error.message, "model"))
    taken, disagreements = pasted.settle(claims, own)
    found.update(taken, vllm_serve_args=line.args, pasted_env=line.env)
    return problems + [Problem(flags.SETTING, mistake, "engine") for mistake in line.mistakes + disagreements]


def parse(given: Mapping[str, Any]) -> Settings:
    return parse_all(given)[0]


def hub_token(credentials: Credentials) -> str:
    """The token that the controller has. The leader may have another."""
    return credentials.model_sync_hf_token or os.environ.get("HF_TOKEN", "")
