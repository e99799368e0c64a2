"""What a node stores about a deployment: its set-ups, which of them runs, and its watchdog's settings."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from enum import Enum
from itertools import pairwise

from .._core.errors import Finding
from .._core.records import digest

DEFAULT = "default"
LOOPBACK = "127.0.0.1"
AMENDED_TEMPLATE = "later-system-messages.jinja"  # ends the name of a model's own chat template, as the plan amends it


class Executor(str, Enum):
    """How vLLM starts its ranks."""

    SINGLE = "single"
    RAY = "ray"
    NATIVE = "native"


class Task(str, Enum):
    """What a model is for."""

    GENERATE = "generate"
    EMBED = "embed"
    RERANK = "rerank"
    TRANSCRIBE = "transcribe"


class Flaw(str, Enum):
    """How a server's answers are wrong. The values are the ids that an owner sees."""

    NOT_FINITE = "answers-not-finite"
    FLAT = "answers-flat"
    INCONSISTENT = "answers-inconsistent"


@dataclass(frozen=True)
class Member:
    """One node of a set-up. An empty address is a 169.254 one, which is looked up at each start."""

    host: str
    interface: str
    mac: str
    address: str


@dataclass(frozen=True)
class SaferChoice:
    """What to run in place of one of the planner's own choices, should a first start fail on it.

    It is blamed if the error shows one of `signs`, or else if vLLM has logged one of `begins_at` and not yet `ends_at`.
    Wrong answers log no error. `cures` has the flaws that it is tried for, each with its turn: the lowest goes first.
    """

    name: str
    description: str
    flag: str  # if the command line has it, it goes with its value; empty if it only sets `env`
    arguments: list[str] = field(default_factory=list)
    signs: list[str] = field(default_factory=list)
    begins_at: list[str] = field(default_factory=list)
    ends_at: str = ""
    env: dict[str, str] = field(default_factory=dict)
    cures: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class PublicSetup:
    """The part of a set-up that holds no secret of an owner's, and so may stand in facts and in any output."""

    id: str
    executor: Executor
    rank: int
    release: str
    api_host: str
    api_port: int
    firewall: bool
    runtime: str = ""  # the archive that supervises it; one of format 1 has none, and takes the launcher's
    planner_digest: str = ""  # of the controller's code that planned it
    model: str = ""
    model_folders: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    needed_bytes: int = 0
    task: Task = Task.GENERATE
    max_model_len: int = 0
    has_chat_template: bool = False
    entry: str = DEFAULT  # replicas have the same
    gateway: str = ""  # the host of its gateway; empty only in a record that awaits its migration
    port_offset: int = 0
    cache_bytes: int = 0  # of its fixed share of memory, if it has one
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the settings that it was planned from


@dataclass(frozen=True, kw_only=True)
class SetupSummary(PublicSetup):
    """The public part, with what follows from the rest. A node adds the `safer` choices in force, and `obstacles`."""

    hosts: list[str]
    calls_tools: bool = False
    names_chat_template: bool = False  # in place of the model's own
    trusts_remote_code: bool = False
    arguments_digest: str = ""
    safer: list[SaferChoice] = field(default_factory=list)
    obstacles: list[Finding] = field(default_factory=list)

    @property
    def leader(self) -> str:
        return self.hosts[0]


@dataclass(frozen=True, kw_only=True)
class Setup(PublicSetup):
    """All that one node needs to serve with no controller. `nodes` is in rank order."""

    nodes: list[Member]
    venv: str
    env: dict[str, str]
    cluster_port: int
    ray_port: int
    object_store_mib: int
    peers: list[str]
    link_local_on: list[str]
    own_variables: list[str]  # which vLLM must not copy to other nodes' workers
    services_digest: str = ""  # of the code in the runtime which its services run
    arguments: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # the content of each path that `arguments` needs
    safer_choices: list[SaferChoice] = field(default_factory=list)
    vision: bool = False
    stall_advice: str = ""
    gives_logprobs: bool = True  # the model's own, for one token after another
    takes_turns: bool = False  # it shares a node, and so loads only while no other deployment does

    def summary(self) -> SetupSummary:
        templates = [path for flag, path in pairwise(self.arguments) if flag == "--chat-template"]
        return SetupSummary(
            **{one.name: getattr(self, one.name) for one in fields(PublicSetup)},
            hosts=self.hosts,
            calls_tools=self.calls_tools,
            names_chat_template=any(not path.endswith(AMENDED_TEMPLATE) for path in templates),
            trusts_remote_code="--trust-remote-code" in self.arguments,
            arguments_digest=digest(self.arguments),
        )

    @property
    def host(self) -> str:
        return self.nodes[self.rank].host

    @property
    def hosts(self) -> list[str]:
        return [node.host for node in self.nodes]

    @property
    def calls_tools(self) -> bool:
        return "--enable-auto-tool-choice" in (word.replace("_", "-") for word in self.arguments)

    @property
    def dynamic(self) -> bool:
        return not all(node.address for node in self.nodes)

    @property
    def api_address(self) -> str:
        """Return where this node reaches its own API."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.api_host, self.api_host)


def with_safer(arguments: list[str], choices: list[SaferChoice], taken: Collection[str]) -> list[str]:
    """Return a command line with the choices of these names in force."""
    words = list(arguments)
    for choice in (choice for choice in choices if choice.name in taken):
        if choice.flag and choice.flag in words:
            at = words.index(choice.flag)
            del words[at : at + 2]
        words += choice.arguments
    return words


class Cause(str, Enum):
    """What has ended a start or a server. It is given where the failure is raised, and never read from its text."""

    CRASH = "crash"  # of vLLM
    STALL = "stall"
    MEMORY = "memory"
    WRONG_ANSWERS = "wrong_answers"
    RAY_ENDED = "ray_ended"
    PEER_LOST = "peer_lost"
    STOPPED = "stopped"  # one node's service, as in a reboot: it leaves no evidence, but the other ranks restart
    RESTART = "restart"  # asked for, so nothing is wrong
    OTHER = "other"

    @property
    def is_in_vllm(self) -> bool:
        """Return whether vLLM itself has failed, which a safer choice may cure."""
        return self in (Cause.CRASH, Cause.STALL, Cause.MEMORY, Cause.WRONG_ANSWERS)

    @property
    def is_counted(self) -> bool:
        """Return whether it uses up a restart. Waiting for a peer does not."""
        return self not in (Cause.PEER_LOST, Cause.STOPPED, Cause.RESTART)

    @property
    def reported(self) -> Cause:
        """Return the cause under which `status` and the metrics list it. Every release can read these."""
        coarser = {Cause.RAY_ENDED: Cause.CRASH, Cause.WRONG_ANSWERS: Cause.OTHER, Cause.RESTART: Cause.OTHER}
        return coarser.get(self, self)


@dataclass(frozen=True)
class Failure:
    """Why a start or a server ended. `lines` are vLLM's own, from `host`. `incident` is a file on the leader."""

    reason: str
    host: str = ""
    error: str = ""
    lines: str = ""
    incident: str = ""
    flaw: str = ""  # if its answers were wrong
    cause: Cause = Cause.OTHER

    def __str__(self) -> str:
        return f"{self.reason} {self.host} logged: {self.error}" if self.error else self.reason


@dataclass(frozen=True)
class Switch:
    """The latest change of set-up. It is open until `setup` has served or failed.

    `displaced` has the removed deployments that are stopped for it, each with its hosts. They return if it fails.
    """

    setup: str = ""
    fallback: str = ""
    began: float = 0
    is_open: bool = False
    is_trial: bool = False
    launches: int = 0
    retries: list[str] = field(default_factory=list)  # each safer choice that it took, and why
    failure: Failure | None = None
    displaced: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Slots:
    """Ids of set-ups: what the services run, what last served, and what served before that."""

    active: str = ""
    good: str = ""
    previous: str = ""
    ray_only: bool = False
    safer: dict[str, list[str]] = field(default_factory=dict)  # the safer choices that each set-up runs with
    switch: Switch = field(default_factory=Switch)
    served_at: float = 0  # when `good` took its slot, which tells the nodes that a deployment has left
    previous_served_at: float = 0
    speed: float = 0  # tokens a second in the last proof of `good`
    rolled_back_from: str = ""  # until a switch to anything new

    @property
    def in_use(self) -> set[str]:
        return {self.active, self.good, self.previous} - {""}

    @property
    def is_switching(self) -> bool:
        return self.switch.is_open and self.switch.setup == self.active

    @property
    def is_on_trial(self) -> bool:
        return self.switch.is_trial and self.switch.setup == self.active

    @property
    def can_go_back(self) -> bool:
        return self.is_switching and (self.switch.fallback not in ("", self.active) or bool(self.switch.displaced))


@dataclass(frozen=True)
class Policy:
    """What a running server reads again when it changes. The defaults stand in for a damaged file."""

    require_key: bool = True
    open_metrics: bool = False
    hang_seconds: int = 150
    load_stall_seconds: int = 2700
    peer_seconds: int = 30
    wait_seconds: int = 300
    drain_seconds: int = 600
    restart_limit: int = 5
    restart_delay_seconds: int = 10
    memory_floor_mib: int = 1024
    judge_answers: bool = True
