import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Setup, Slots
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from lab import goal


class Sparks:
    """Sparks that exist as facts, and go on to serve what was planned for them."""

    def __init__(self, cables):
        self.nodes, self._runs = goal.sparks(cables, *goal.MODELS), 0
        self._known = dict(self.nodes["spark-01"]["models"]["models"])

    def plan(self, models=None, default=None, selected=ROLES, **settings):
        """`models` is spark_models, with the fixtures' short names for ids."""
        entries = {
            name: {**own, "model": goal.MODELS[own["model"]]["id"]}
            for name, given in (models or {}).items()
            for own in [given if isinstance(given, dict) else {"model": given}]
        }
        settings = {"spark_model": goal.MODELS[default]["id"] if default else "", "spark_models": entries, **settings}
        wanted = {f"{name}@main" for name in (settings["spark_model"], *(own["model"] for own in entries.values()))}
        for node in self.nodes.values():
            node["models"]["models"] = {key: model for key, model in self._known.items() if key in wanted}
        return goal.plan(self.nodes, selected, **settings)

    def serve(self, *args, **settings):
        plan, self._runs = self.plan(*args, **settings), self._runs + 1
        assert [one for one in plan["findings"] if one["severity"] == "error"] == []
        gateway = plan["rollouts"]["vllm_serve"]["gateway"]
        for host, node in self.nodes.items():
            stored = node["serve"].setdefault("deployments", {})
            node["serve"].update(token="same", gateway={"record": gateway["final"]} if host == gateway["host"] else {})
            for name, planned in plan["deployments"].items():
                if setup := planned["setups"].get(host):
                    stored[name] = self._serving(stored.get(name, {}), codec.decode(Setup, setup))
                elif not planned["target"]:
                    stored.pop(name, None)
                elif name in stored:
                    stored[name] = {"slots": stored[name]["slots"], "setups": stored[name]["setups"]}
            whole = {"whole": True, "arrived": {}}
            node["models"]["store"] = {model["folder"]: whole for model in self._known.values()}
        return plan

    def _serving(self, before, setup):
        slots = before.get("slots", {"good": ""})
        if slots["good"] != setup.id:
            earlier = {"previous": slots["good"], "previous_served_at": slots.get("served_at", 0)}
            # A follower hears of the proof a moment later.
            slots = {"active": setup.id, "good": setup.id, "served_at": self._runs + setup.rank / 100, **earlier}
        summary = {**codec.encode(deployment_facts.summary(setup, Slots())), "obstacles": []}
        status = {"setup": setup.id, "pid": 1, "detail": "", "since": 0}
        units = {
            service: {"state": "active", "enabled": True, "status": {**status, "phase": phase}}
            for service, phase in (("ray", "formed"), ("vllm", "serving"))
        }
        return {**units, "slots": slots, "setups": {**before.get("setups", {}), setup.id: summary}}


@pytest.fixture
def pair():
    return Sparks(goal.CROSSED)


@pytest.fixture
def ring():
    """Cabled 1, 3, 2, 4, so spark-02 is opposite the leader."""
    order = ["spark-01", "spark-03", "spark-02", "spark-04"]
    return Sparks([[f"{one}:0", f"{other}:1"] for one, other in zip(order, order[1:] + order[:1], strict=True)])
