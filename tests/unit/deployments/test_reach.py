"""Status and the doctor are green only if a client gets its answers."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import doctor, reach, status
from lab import certificate, facts

DAY = 86400
LATE = {"failure": "no answer", "is_late": True}


def judged(pair, view=None, load=None):
    pair.serve({"chat": {"model": "qwen2.5-7b", "hosts": ["spark-02"]}})
    leader, own = pair.nodes["spark-01"], pair.nodes["spark-02"]["serve"]["deployments"]["chat"]
    leader["serve"]["gateway"]["is_running"], own["load"] = True, {"answers": True, **(load or {})}
    model = own["setups"][own["slots"]["active"]]["names"][0]
    view = {"name": "spark.example.org", "model": {}, **(view or {})}
    answer = view.pop("model")
    leader["client_view"] = {
        **view,
        "models": {"stopped": {"failure": "503"}, **({} if answer is None else {model: answer})},
    }
    found = status.gather(list(pair.nodes), facts.typed(pair.nodes), ["chat"])
    return found, [f"{one.severity} {one.id}" for one in doctor.of_server(found)]


@pytest.mark.parametrize(
    ("view", "load", "health", "findings"),
    [
        ({}, {}, "serving", []),
        ({"listing": LATE}, {"running": 9}, "unreachable", ["error gateway-down"]),
        ({"model": {"failure": "503"}}, {"running": 9}, "unreachable", ["error gateway-down"]),
        ({"model": None}, {}, "unreachable", ["error gateway-down"]),
        ({"model": LATE}, {}, "unreachable", ["error gateway-down"]),
        ({"model": LATE}, {"waiting": 9}, "serving", ["warning model-busy"]),
        ({"expires": 22 * DAY}, {}, "serving", []),
        ({"expires": 20 * DAY}, {}, "serving", ["warning certificate-expiring"]),
        ({"expires": -1, "rejection": "expired"}, {}, "unreachable", ["error certificate-expired"]),
        ({"expires": 99 * DAY, "rejection": "IP address mismatch"}, {}, "unreachable", ["error certificate-refused"]),
    ],
)
def test_what_a_client_meets_decides(pair, view, load, health, findings):
    found, said = judged(pair, view, load)
    assert (found.health, said) == (health, findings)


def test_each_missing_table_is_an_error_of_its_node(pair):
    pair.nodes["spark-01"]["monitoring"] = {"lacks_firewall": True}
    pair.nodes["spark-02"]["serve"]["lacks_firewall"] = True
    found, said = judged(pair)
    assert (said, [one.host for one in found.findings]) == (["error firewall-missing"] * 2, list(pair.nodes))
    assert found.detail.endswith("but with no firewall")


@pytest.mark.parametrize(("days", "found"), [(20, ["certificate-expiring"]), (22, [])])
def test_a_run_warns_of_the_certificate_that_it_installs(days, found):
    chain = "".join(certificate.owners("spark.example.org", days * DAY))
    assert [one.id for one in reach.of_owners_certificate(chain)] == found
