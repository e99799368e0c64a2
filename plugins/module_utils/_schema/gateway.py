"""What the leader stores about the gateway. It holds no secret."""

from __future__ import annotations

from dataclasses import dataclass, field

from .deployment import Task
from .status import Phase

Address = tuple[str, int]
MAX_BODY_BYTES = 32 << 20
RETRY_AFTER_S = 10
PHASE_PATH = "/phase"
PHASE_POLL_S = 2  # how often the router asks. Each time takes a core from the ranks for 2 ms.
# Headers that HAProxy sets: the key's name, and the mark of a request that passed without the key that others need.
KEY_HEADER, KEYLESS_HEADER = "X-Spark-Key", "X-Spark-Keyless"
REFUSED = "refused"  # in KEYLESS_HEADER: HAProxy answers, once the router has discarded the body
DEPLOYMENT_HEADER = "X-Spark-Deployment"  # which the router adds to an answer, for HAProxy's log
MAIN_KEY, ANONYMOUS = "default", "anonymous"


@dataclass(frozen=True)
class Readiness:
    """What a supervisor tells the gateway about the set-up that it runs."""

    phase: Phase
    is_ready: bool
    names: list[str]
    task: Task = Task.GENERATE


@dataclass(frozen=True)
class Backend:
    """Where a deployment's vLLM listens. Its supervisor tells its phase on the next port."""

    deployment: str
    address: str
    port: int
    names: list[str]
    task: Task = Task.GENERATE
    max_model_len: int = 0

    @property
    def api(self) -> Address:
        return self.address, self.port


@dataclass(frozen=True)
class Gateway:
    """Where the gateway listens, and what is behind it.

    Back ends with the same names are replicas. The first one gets the requests that name no model. While a switch
    lasts, a deployment is listed for each set-up that it may end in. With `own_networks`, only those and private
    addresses are answered.
    """

    host: str
    port: int
    backends: list[Backend]
    has_tls: bool = False
    require_key: bool = True
    open_metrics: bool = False
    allowed_origins: list[str] = field(default_factory=list)
    own_networks: list[str] | None = None
