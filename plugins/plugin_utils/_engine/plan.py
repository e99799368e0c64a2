"""How vLLM is to run a model on some nodes, and whether it fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._core.layout import Layout
from ...module_utils._schema.deployment import Executor, SaferChoice, Task
from .._cluster import fabric_groups
from .._cluster.cluster import Cluster
from .._cluster.fabric import FabricPlan
from .._cluster.models import ModelPlan
from .._cluster.release import ReleasePlan
from .._config import flags, speculation, values
from .._config.flags import Flags
from .._config.settings import HostSettings, ModelSpec
from .._knowledge import catalog, releases
from .._knowledge.families import published_speed
from .._sizing import cache, fit, layers, weights
from .._sizing import config as configs
from .._sizing.config import Config
from .._sizing.layers import MOST_LAYERS, Layer
from . import agents, backends, command_line, families, limits, memory, remote_code, safer, speedups, tasks, workload
from .memory import HostCaches, in_gib, overhead_text
from .speedups import Sized


@dataclass(frozen=True)
class EnginePlan:
    """How vLLM runs one model.

    `arguments` follow `vllm serve`. `needed_bytes` must be free on each node before a start.
    """

    executor: Executor
    tensor_parallel_size: int
    pipeline_parallel_size: int
    max_model_len: int
    utilization: float
    vision: bool
    needed_bytes: int
    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    safer_choices: list[SaferChoice] = field(default_factory=list)
    table: list[str] = field(default_factory=list)
    verdict: fit.Verdict = "unknown"
    longest_context: int | None = None
    full_length_requests: float | None = None
    tensor_parallel_sizes: list[int] = field(default_factory=list)
    nodes: list[fit.Node] = field(default_factory=list)
    eager: bool = False
    ceiling_tokens_per_second: float | None = None
    speculative_ceiling_tokens_per_second: float | None = None  # if every drafted token were accepted
    published_tokens_per_second: float | None = None
    published_note: str = ""
    task: Task = Task.GENERATE
    gives_logprobs: bool = True
    # For a share of a node, which takes no speedups: the most that all but its KV cache come to, and the nodes.
    fixed_bytes: int = 0
    plain_nodes: list[fit.Node] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    origins: list[str] = field(default_factory=list)  # for the owner: which flags come from where


@dataclass(frozen=True)
class Nodes:
    """The nodes that one model is planned on. `memory` and what `monitoring` takes of it are bytes, in rank order."""

    fabric: FabricPlan
    transport: str
    memory: dict[str, int]
    monitoring: dict[str, int]
    has_gpus: bool
    layout: Layout
    leader: HostSettings  # the cluster's, whose variables count for the plan

    @classmethod
    def of(cls, cluster: Cluster, fabric: FabricPlan) -> Nodes:
        return cls(
            fabric=fabric,
            transport=cluster.settings.spark_transport,
            memory={host: cluster.facts[host].system.memory.total for host in fabric.order},
            monitoring={host: cluster.monitoring_memory(host) for host in fabric.order},
            has_gpus=cluster.settings.spark_accelerator == "cuda",
            layout=cluster.layout,
            leader=cluster.host_settings(cluster.leader),
        )


def plan(spec: ModelSpec, model: ModelPlan, release: ReleasePlan, on: Nodes) -> tuple[EnginePlan, list[Finding]]:
    """Return the command line for a model, with what vLLM would refuse in it and what would not fit."""
    totals, gpu, env, version = on.memory, on.has_gpus, spec.env_on(on.leader), release.vllm_version
    executor = choose_executor(spec.executor, on.fabric)
    name = model.id.rpartition("/")[2]

    owner = command_line.for_nodes(command_line.from_owner(spec), len(totals))
    config = command_line.config_of(model, owner)
    purpose = tasks.detect(model, config, owner)
    generates, config = purpose.task is Task.GENERATE, tasks.with_context(config, purpose, model, owner)
    given = command_line.with_defaults(owner, release, model, config)
    family = families.of(model, config, owner, version)
    model_layers, findings = _layers(config, given, purpose)
    valid = command_line.valid_sizes(config, given, max(len(totals), memory.MOST_NODES))
    ranks, stages = command_line.choose_split(given, len(totals), valid)

    def size(line: Flags) -> Sized:
        work = workload.build(config, model_layers, model, line, (ranks, stages), version, generates=generates)
        if not gpu:
            work = workload.on_cpu(work, owner, env)
        work, nodes = _assess(work, config, owner, totals)
        hangs = workload.fast_loader_hangs(work, line, releases.version(version))
        # The other tasks' models are small, and the fast loader's buffers would outweigh them.
        may_load_fast = gpu and generates and release.fast_loader and not hangs and "load-format" not in line
        if may_load_fast and workload.can_load_fast(config, model, work, totals):
            return Sized(line, *_assess(work.loaded(fast=True), config, owner, totals), loads_fast=True)
        return Sized(line, work, nodes)

    chosen = plain = size(given)
    if gpu and generates:
        faster = agents.with_flashinfer(plain, size, config, releases.version(version))
        chosen = speedups.with_speedups(faster, size, model, config, release)
        if faster.work.kv_bytes == plain.work.kv_bytes > 0:  # the owner's cache cannot give way to its workspace
            plain = faster
    given, work, nodes = chosen.given, chosen.work, chosen.nodes
    if generates:
        given = given.over(agents.template_flags(model, given, on.layout))
        given = given.over(agents.serving_flags(chosen, config, releases.version(version)))
    shared = memory.host_caches(config, memory.economical(config, given), len(nodes)) if gpu else HostCaches()
    held = memory.host_caches(config, given, len(nodes)) if gpu else HostCaches()
    if gpu and (work.kv_bytes or memory.is_short(held, nodes)):
        given, held = memory.economical(config, given), shared
    others = {host: {"monitoring": on.monitoring[host], **held.of_rank(rank)} for rank, host in enumerate(totals)}

    refusals = [
        *_model_findings(name, config, given, env, work, version, valid),
        *families.findings(name, family, given, version),
        *remote_code.findings(model, config, given, spec.release, version),
        *tasks.findings(name, config, purpose, work, spec.variables),
        *tasks.of_release(name, purpose, spec.release, version),
        *fabric_groups.refusals(
            on.fabric,
            on.transport,
            spec.variables,
            executor=executor,
            stages=stages,
            ranks=ranks,
            replicas=work.replicas,
            expert_parallel=given.switch("enable-expert-parallel"),
        ),
        *limits.findings(name, config, given, work, nodes, releases.version(version)),
        *memory.of_fit(name, work, nodes, valid, spec.variables),
        *((*memory.of_headroom(nodes, others, spec.variables), *memory.of_offloading(given)) if gpu else ()),
    ]
    findings += (memory.overrulable(finding, spec.ignore_fit, spec.variables) for finding in refusals)

    if "max-model-len" not in owner and tasks.knows_context(config, purpose, model):
        given = flags.parse({"max-model-len": work.tokens}).over(given)
    eager = given.switch("enforce-eager")
    derived = workload.derived_flags(work, nodes, releases.version(version), gpu, eager)
    if chosen.loads_fast:
        derived["load-format"] = release.fast_loader
    given = given.over(flags.parse(derived))
    published, note = published_speed(model.id, ranks, eager) if gpu and stages == 1 else (None, "")
    if published and speculation.of(given):
        note = "; ".join(filter(None, (note, "without speculation")))
    active = weights.active_bytes(config, model_layers, work.weight_bytes - work.draft_bytes) if generates else 0
    sized = [node for node in nodes if node.need]
    ceiling, speculative = _ceilings(config, given, work, active) if gpu and sized and active else (None, None)
    traits = safer.traits(config, version, gpu=gpu, generates=generates)
    engine = EnginePlan(
        executor=executor,
        tensor_parallel_size=ranks,
        pipeline_parallel_size=stages,
        max_model_len=work.tokens,
        utilization=work.utilization,
        vision=generates and backends.sees_images(config, given) and model.has_chat_template,
        needed_bytes=min(node.budget for node in nodes) + held.offloaded,
        arguments=[model.path, "--served-model-name", *model.names, *given.words()],
        env=workload.derived_env(config) if gpu else {},
        safer_choices=safer.choices(traits, given, owner, env, chosen.taken),
        verdict=fit.worst(nodes).verdict,
        longest_context=min(node.longest for node in sized) if sized else None,
        full_length_requests=round(max(min(node.room / node.need for node in sized), 0), 2) if sized else None,
        tensor_parallel_sizes=[size for size in valid if size <= max(len(totals), 8)],
        nodes=nodes,
        eager=eager,
        ceiling_tokens_per_second=ceiling,
        speculative_ceiling_tokens_per_second=speculative,
        published_tokens_per_second=published,
        published_note=note,
        task=purpose.task,
        gives_logprobs=command_line.gives_logprobs(config, given),
        files=given.files(),
        origins=list(command_line.by_origin(given)),
        fixed_bytes=max(int(node.weights * work.growth) for node in plain.nodes)
        + plain.work.overhead_beside_fixed_cache.most
        + shared.media
        + shared.offloaded,
        plain_nodes=plain.nodes,
    )
    *facts, verdict = _summary(engine, model, chosen, held, active, family)
    of_agents = agents.summary(chosen, given, releases.version(version)) if generates else ()
    return replace(engine, table=memory.table([*facts, *of_agents, verdict], nodes)), findings


def _ceilings(config: Config, given: Flags, work: fit.Workload, active: int) -> tuple[float, float | None]:
    """Return tokens a second without speculation, and with it. What a draft other than MTP reads is left out."""
    # A pipeline's stages take turns, so only tensor parallelism adds bandwidth to one stream.
    bandwidth, drafted = work.options.ranks * weights.BANDWIDTH, work.options.speculative_tokens
    draft = weights.mtp_active_bytes(config, work.layers, active) if speculation.is_mtp(speculation.of(given)) else 0
    speculative = round(bandwidth * (1 + drafted) / (active + drafted * draft), 1) if drafted else None
    return round(bandwidth / active, 1), speculative


def _layers(config: Config, given: Flags, purpose: tasks.Purpose) -> tuple[list[Layer], list[Finding]]:
    """Return the model's layers, or none and a warning where the size of the cache would be a guess."""
    try:
        if config.architecture and not releases.is_listed(config.architecture):
            config.unknown(f"no vLLM up to {next(iter(catalog.wheels()))} lists it")
        if tasks.has_no_cache(config, purpose):
            return [Layer()] * min(config.number("num_hidden_layers", 1), MOST_LAYERS), []
        found = layers.read(config)
        cache.request_bytes(
            found, 1, cache.Options(kv_dtype=cache.kv_dtype(config, given.value("kv-cache-dtype") or "auto"))
        )
    except SparkError as error:
        fix = "Nothing is needed if it starts. vLLM checks the cache itself, after it has loaded the weights."
        evidence = f"{error.message} Only the weights were checked for fit."
        return [], [Finding("fit-unknown", "warning", evidence, fix)]
    return found, []


def _assess(
    work: fit.Workload, config: Config, owner: Flags, totals: dict[str, int]
) -> tuple[fit.Workload, list[fit.Node]]:
    """Return the work with its final context, and how it fits."""
    usual, most = configs.context_limits(config)
    if most and "max-model-len" not in owner:
        # A preset's context can be longer than that of a variant which shares its name.
        work = replace(work, tokens=min(work.tokens, most))
    limit = max(min(usual, values.MOST_TOKENS), work.tokens)
    if workload.leaves_context_to_vllm(owner):
        work = replace(work, tokens=min(node.safe for node in fit.assess(work, totals, limit)) or work.tokens)
    return work, fit.assess(work, totals, limit)


def _model_findings(
    name: str,
    config: Config,
    given: Flags,
    env: Mapping[str, str | None],
    work: fit.Workload,
    version: str,
    valid: list[int],
) -> Iterator[Finding]:
    if found := releases.obstacle(config.architecture, version):
        yield Finding("model-arch-unknown", "error", f"{found[0]}, so it cannot load {name}.", found[1])
    if given.value("load-format") == "instanttensor" and workload.fast_loader_hangs(
        work, given, releases.version(version)
    ):
        evidence = f"vLLM {version} hangs when instanttensor loads a draft model for pipeline stages."
        yield Finding("engine-stall", "error", evidence, f"Remove {given.removal('load-format')}.")
    if (asked := speculation.of(given)) and not asked.keys() & {"method", "model"}:
        evidence = "--speculative-config names neither a method nor a model, and vLLM needs one of them."
        fix = 'Give the whole mapping, such as {"method": "mtp", "num_speculative_tokens": 2}.'
        yield Finding("flag-refused", "error", evidence, fix)
    ranks = work.options.ranks
    if valid and ranks not in valid:
        why = fit.split_obstacle(config, ranks, given.switch("enable-expert-parallel"))
        sizes = ", ".join(map(str, valid))
        evidence = f"{name} cannot run with tensor parallel size {ranks}: {why}. Its valid sizes are {sizes}."
        fix = f"Leave {command_line.split_variables(given)} at auto, for pipeline parallelism."
        yield Finding("tp-not-divisible", "error", evidence, fix)
    if 0 < len(work.layers) < work.stages:
        evidence = f"{name} has {len(work.layers)} layers, too few for {work.stages} pipeline stages."
        yield Finding("pipeline-too-long", "error", evidence, "Use fewer nodes.")
    most = configs.context_limits(config)[1]
    allowed = str(env.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN")).lower() in ("1", "true")
    if 0 < most < work.tokens and not allowed:
        evidence = f"{name} takes at most {most} tokens, and vLLM refuses a context of {work.tokens}."
        yield Finding("context-too-long", "error", evidence, f"Set {given.variables['max_model_len']}={most} or less.")


def _summary(
    engine: EnginePlan,
    model: ModelPlan,
    chosen: Sized,
    held: HostCaches,
    active: int,
    family: families.FamilyFlags | None,
) -> Iterator[tuple[str, str]]:
    work = chosen.work
    yield "Model", f"{model.id}, {in_gib(work.weight_bytes)} GiB of weights"
    if family:
        yield "Family", family.name
    if engine.task is not Task.GENERATE:
        yield "Task", engine.task.value
    sizes = ", ".join(map(str, engine.tensor_parallel_sizes)) or "unknown"
    shape = f"tensor parallel {engine.tensor_parallel_size}, pipeline {engine.pipeline_parallel_size}"
    yield "Split", f"{shape}, executor {engine.executor.value}; valid tensor-parallel sizes: {sizes}"
    has_none = work.layers and not any(layer.attention or layer.state for layer in work.layers)
    context = f"{engine.max_model_len} tokens, {'no KV cache' if has_none else f'KV cache {work.options.kv_dtype}'}"
    if engine.longest_context is not None:
        context += f"; longest {engine.longest_context}; {engine.full_length_requests:g} full-length requests fit"
    yield "Context", context
    if engine.task is Task.GENERATE and (said := speedups.speculation_summary(chosen, model)):
        yield "Drafting", said
    if work.draft.is_estimate:
        yield "Draft", f"its cache is an estimate, of {len(work.draft.layers)} layers: no config.json gives it"
    yield "Overhead", overhead_text(work.overhead)
    if str(held):
        yield "Host", f"beside its budget, vLLM caches up to {held}"
    if ceiling := engine.ceiling_tokens_per_second:
        published = engine.published_tokens_per_second
        reported = f"; owners report {published:g}" if published else ""
        yield "Speed", f"ceiling {ceiling:g} tokens/s a stream, from {active / 1e9:.1f} GB of active weights{reported}"
        if speculative := engine.speculative_ceiling_tokens_per_second:
            yield "", f"that is without speculation; with it the ceiling is {speculative:g}, if every draft is accepted"
    memory = f"a fixed cache of {in_gib(work.kv_bytes)} GiB" if work.kv_bytes else f"utilization {work.utilization}"
    yield "Verdict", f"{engine.verdict}, at {memory}"


def choose_executor(asked: str, fabric: FabricPlan) -> Executor:
    if not fabric.order[1:]:
        return Executor.SINGLE
    if asked != "auto":
        return Executor(asked)
    # Ray numbers the ranks its own way, and a ring of four needs them in cable order.
    return Executor.RAY if fabric_groups.has_diagonals(fabric) else Executor.NATIVE
