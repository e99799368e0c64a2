"""Whether a plan leaves anything to do. Even a skipped task takes time, so a run leaves out whole roles."""

from __future__ import annotations

from ...module_utils._core.errors import SparkError
from ...module_utils._deploy.gateway import GatewayContents
from ...module_utils._deploy.secrets import Access, Secrets
from ...module_utils._schema.gateway import MAIN_KEY, Gateway
from .._deployments import gateway
from .._planner import ClusterPlan


def idle_roles(plan: ClusterPlan) -> list[str]:
    """Return the roles that would skip all their tasks. vllm_serve is never one: the plan knows no keys."""
    nodes, files, ray = plan.system.nodes.values(), plan.files, plan.rollouts.get("ray_cluster")
    if any(node.packages or node.needs_account or node.needs_runtime for node in nodes):
        return []
    is_idle = {
        "cuda_env": not any(node.needs_toolkit or node.profile or node.changes_clock for node in nodes),
        "cx7_netplan": plan.fabric and plan.fabric.proven,
        "vllm_build": _has_release(plan) and not (plan.proof.due or plan.proof.note),
        "model_sync": files and not (files.removals or files.work),
        "ray_cluster": ray and not (ray.steps or ray.refusal),
    }
    return [role for role in is_idle if is_idle[role]]


def _has_release(plan: ClusterPlan) -> bool:
    """Return whether the release is installed, checked and current on every node."""
    release, kernels = plan.release, plan.kernels
    if not (release and kernels) or plan.unimported:
        return False
    is_checked = all(node.is_checked for node in kernels.nodes.values())
    return is_checked and all(release.nodes.values()) and set(release.current.values()) == {release.id}


def is_served(plan: ClusterPlan, secrets: Secrets) -> bool:
    """Return whether the deployments and the gateway are as vllm_serve wants them, with these secrets."""
    rollout = plan.rollouts["vllm_serve"]
    if not rollout.gateway or rollout.gateway.others or any(rollout.outdated.values()):
        return False
    return has_gateway(plan, rollout.gateway.host, gateway_contents(plan, rollout.gateway.final, secrets))


def gateway_contents(plan: ClusterPlan, record: Gateway, secrets: Secrets) -> GatewayContents:
    """Return the gateway's files and units."""
    access = secrets.access or Access()
    if record.has_tls and not access.certificate:
        raise SparkError("The gateway's certificate is lost on every node. Run site.yml without tags.")
    return gateway.build(
        record,
        plan.layout,
        keys={MAIN_KEY: secrets.key, **access.keys},
        token=secrets.token,
        certificate=access.certificate if record.has_tls else "",
    )


def has_gateway(plan: ClusterPlan, host: str, contents: GatewayContents) -> bool:
    """Return whether the host is known to run this gateway. Only this run's own changes can have outdated the facts."""
    is_untouched = not any(one.steps or one.teardowns for one in plan.rollouts.values())
    return is_untouched and plan.facts[host].serve.gateway.stamp == contents.stamp
