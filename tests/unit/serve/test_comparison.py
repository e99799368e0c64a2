from dataclasses import replace

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import switch
from lab import goal


def test_two_setups_differ_by_name_and_no_secret_shows():
    base = goal.ranks(goal.plan(goal.sparks()))[0].setup
    old = replace(base, arguments=["/m", "--seed", "-1", "--enforce-eager"], env={"HF_TOKEN": "abc", "A": "1"})
    new = replace(
        old, model="acme/new", arguments=["/m", "--seed=2", "--x", "a", "b"], env={"HF_TOKEN": "abd", "A": "1"}
    )
    assert list(switch.differences(old, old)) == []
    assert list(switch.differences(old, replace(new, services_digest="other"))) == [
        f"model: {old.model} -> acme/new",
        "--seed: -1 -> 2",
        "--x: unset -> a b",
        "HF_TOKEN: [removed] -> [removed]",
        "--enforce-eager: on -> unset",
        "the collection's code on the nodes",
    ]
