"""Everything that a release is made from. The planner writes it, and the leader follows it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

from .._core.call import Result
from .._core.errors import Finding
from .._core.records import digest

# Of vLLM's extra `audio`: what decodes and resamples a recording with no FFmpeg on the node. Every lock has them.
AUDIO = ("av", "soundfile", "soxr")
LATEST = "latest"
NCCL = "nvidia-nccl-cu13"
NIGHTLY = "nightly"
TORCH_FAMILY = ("torch", "torchvision", "torchaudio")


@dataclass(frozen=True)
class Recipe:
    """An empty field asks for nothing. With no `repo`, vLLM comes from wheels."""

    accelerator: str
    version: str
    ray: str
    triton: str = ""
    nccl: str = ""
    nccl_if_below: str = ""
    packages: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    resolve_before: str = ""
    lock: str = ""
    lock_platform: str = ""  # where the lock's hashes hold; elsewhere only its versions do
    repo: str = ""
    ref: str = ""
    patches: list[list[str]] = field(default_factory=list)  # file name, and content in base64
    torch: dict[str, str] = field(default_factory=dict)  # a version, or nothing, for each of the family
    torch_index: str = ""
    build_requirements: list[str] = field(default_factory=list)
    build_env: dict[str, str] = field(default_factory=dict)

    def key(self) -> str:
        """Return a digest of these inputs. Empty fields are left out, so that a new field renames no release."""
        fields = {**asdict(self), "patches": [content for _, content in self.patches]}
        return digest({name: value for name, value in fields.items() if value})


@dataclass(frozen=True)
class ModelHints:
    """What helps to import a model. `may_be_unknown`: it brings its own code, or is a draft, which vLLM renames."""

    model_type: str
    may_be_unknown: bool = False


@dataclass(frozen=True)
class ReleaseOrder:
    """What a release's job is given. Each job reads its own part."""

    id: str
    # To make the wheels. `address` is where the job finds the recipe's repository.
    recipe: Recipe | None = None
    commit: str = ""
    address: str = ""
    # To install them.
    accelerator: str = ""
    gpu: bool = False
    leader: bool = False
    # To load their kernels. `capability` is the GPU's, as in sm_121.
    driver: str = ""
    capability: int = 0
    families: list[str] = field(default_factory=list)
    toolkit: str = ""
    # To import the code of these architectures.
    models: dict[str, ModelHints] = field(default_factory=dict)


@dataclass(frozen=True)
class ReleaseJobResult(Result):
    """A job's result. `refused` has the error of each family of kernels, or architecture, that does not load."""

    contents: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    traps: list[str] = field(default_factory=list)  # the families that were compiled without their bodies
    skipped_because: str = ""
