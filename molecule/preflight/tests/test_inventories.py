"""Inventories as owners type them."""

import pytest
import yaml

from lab.inventory import login_variables

UNTIDY = """\
\ufeff[leader]   \r
; my Sparks\r
  spark-01   ansible_host={one}  # on the desk\r
\r
[workers]\r
spark-02 ansible_host={two}\r
[storage]\r
nas.invalid\r
[all:vars]\r
spark_model=lab/small\r
spark_ignore_fit = yes \r
spark_trust_remote_code="true"\r
spark_data_dir=/srv/spark/\r
"""


def play(lab, path, text, **options):
    path.write_bytes(text.format(one=lab.leader.address, two=lab["spark-02"].address).encode())
    variables = login_variables(lab.known_hosts) | lab.variables()
    return lab.play(inventory=path, variables=variables, **{"tags": "status", **options})


@pytest.mark.parametrize("kind", ["ini", "yml"])
def test_an_untidy_inventory_gives_the_clean_plan(lab, tmp_path, kind):
    groups = {
        "follower": {"hosts": {"spark-02": {"ansible_host": "{two}"}}},
        "leader": {"hosts": {"spark-01": {"ansible_host": "{one}"}}},
        "all": {"vars": {"spark_ignore_fit": True, "spark_trust_remote_code": "True", "spark_data_dir": "/srv/spark/"}},
    }
    groups["all"]["vars"]["spark_model"] = "lab/small"
    result = play(lab, tmp_path / f"sparks.{kind}", UNTIDY if kind == "ini" else "\ufeff" + yaml.safe_dump(groups))
    plan, settings = (
        result.results("Make the plan")["spark-01"],
        result.results("Read the nodes")["spark-02"]["settings"],
    )
    assert (plan["leader"], plan["followers"], plan["layout"]["data_dir"]) == ("spark-01", ["spark-02"], "/srv/spark")
    (model,) = settings["cluster"]["models"]
    assert (model["ignore_fit"], model["trust_remote_code"]) == (True, True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[followers]\nspark-02 ansible_host={two}\n", "no host under [leader]"),
        ("[leader]\nspark-01 ansible_host={one}\nspark-02 ansible_host={two}\n", "Keep one there"),
    ],
)
def test_an_unclear_inventory_is_refused_before_any_login(lab, tmp_path, text, said):
    result = play(lab, tmp_path / "sparks.ini", text, tags="", ok=False)
    assert said in result.failures[0]
    assert not result.module_calls


def test_limit_serves_for_a_report_and_not_for_a_change(lab):
    limit = ["--limit", "spark-01"]
    assert "spark-02: It is part of the cluster" in lab.play(tags="cuda_env", args=limit, ok=False).stdout
    assert set(lab.play(tags="status", args=limit).module_calls) == {"spark-01"}
    assert set(lab.play(tags="stop", args=["--limit", "spark-02"]).module_calls) == {"spark-02"}
