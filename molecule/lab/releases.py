"""Earlier releases of the collection, from git's history."""

from pathlib import Path

from .cluster import Lab
from .host import ROOT, run

COMMITS = {"0.1.0": "1e39267", "0.2.0": "acd6779"}
# The releases of vLLM and the models stay, since their formats have not changed and a compile takes long.
_OF_THE_SERVICES = (
    "/etc/spark-vllm /opt/spark-vllm/runtimes /run/spark-vllm/deployments /var/lib/spark-vllm/state/models "
    "/etc/systemd/system/spark-*"
)


def go_back_to(lab: Lab, version: str, folder: Path) -> Path:
    """Unpack a release into the folder, and take the services off the nodes so that it sets them up."""
    run("git", "archive", f"--output={folder}/all.tar", COMMITS[version], cwd=ROOT)
    run("tar", "--extract", "--file=all.tar", cwd=folder)
    for node in lab.nodes:
        # A node that served nothing in the last scenario has no unit.
        node.run("cd /etc/systemd/system; compgen -G 'spark-*.service' | xargs -r systemctl disable --now")
        node.run(f"rm -rf {_OF_THE_SERVICES}; systemctl daemon-reload")
    return folder
