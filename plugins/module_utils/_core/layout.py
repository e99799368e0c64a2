"""Where things live on a node."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

PYTHON = "/usr/bin/python3"
RUN_DIR = Path("/run/spark-vllm")


@dataclass(frozen=True)
class Layout:
    user: str = "spark-vllm"
    install_dir: str = "/opt/spark-vllm"
    data_dir: str = "/var/lib/spark-vllm"
    config_dir: str = "/etc/spark-vllm"
    run_dir: str = str(RUN_DIR)
    runtime_id: str = ""  # of the code that jobs run

    @property
    def releases(self) -> Path:
        return Path(self.install_dir, "releases")

    @property
    def current(self) -> Path:
        return Path(self.install_dir, "current")

    @property
    def previous(self) -> Path:
        return Path(self.install_dir, "previous")

    @property
    def runtimes(self) -> Path:
        return Path(self.install_dir, "runtimes")

    @property
    def runtime(self) -> Path:
        return self.runtimes / f"{self.runtime_id}.pyz"

    @property
    def models(self) -> Path:
        return Path(self.data_dir, "models")

    @property
    def cache(self) -> Path:
        return Path(self.data_dir, "cache")

    @property
    def state(self) -> Path:
        return Path(self.data_dir, "state")

    @property
    def jobs(self) -> Path:
        return Path(self.data_dir, "jobs")

    @property
    def logs(self) -> Path:
        return Path(self.data_dir, "logs")

    @property
    def home(self) -> Path:
        return Path(self.data_dir, "home")

    @property
    def bytecode(self) -> Path:
        """Return python's own cache, since a server cannot write to its release."""
        return self.cache / "python"

    @property
    def files(self) -> Path:
        """Return the folder of the chat templates and the like that set-ups bring with them."""
        return Path(self.run_dir, "files")

    @property
    def deployments(self) -> Path:
        return Path(self.config_dir, "deployments")

    @property
    def statuses(self) -> Path:
        return Path(self.run_dir, "deployments")

    @property
    def short_logs(self) -> Path:
        """Return a link to `logs`. Ray's sockets lie below it, and a socket's path may have 107 bytes."""
        return Path(self.run_dir, "logs")

    def folders(self) -> dict[str, str]:
        """Return each folder that a node needs, parents first, with its owner."""
        roots = (self.install_dir, self.data_dir, self.config_dir, self.runtimes, self.state, self.jobs)
        accounts = (self.releases, self.models, self.cache, self.logs, self.home)
        return {**{str(path): "root" for path in roots}, **{str(path): self.user for path in accounts}}

    def command(self, program: str, *arguments: str, runtime: str = "") -> list[str]:
        """Return the command that calls `main` of a module of the runtime."""
        return [PYTHON, "-I", "-u", runtime or str(self.runtime), program, *arguments]
