import socket

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import inventory
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import selection
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import look


@pytest.mark.parametrize("group", ["followers", "follower", "workers", "Followers"])
def test_followers_under_any_usual_name(group):
    groups = {"all": ["nas", "b", "a"], group: ["b"], "leader": ["a"], "storage": ["nas"]}
    inventory.check(groups, [])
    assert inventory.hosts(groups) == ["a", "b"]


def test_unrelated_workers_are_left_alone():
    assert inventory.hosts({"leader": ["a"], "followers": [], "workers": ["k8s-1"]}) == ["a"]


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ({"all": ["b"], "followers": ["b"]}, r"no host under \[leader\]"),
        ({"all": ["a"], "leeder": ["a"]}, r"Did you mean \[leader\]"),
        ({"leader": ["a", "b"]}, "holds a, b. Keep one"),
        ({"leader": ["a"], "followers": ["a"]}, "a is both"),
        ({"leader": ["a"], "folowers": ["b"]}, r"Did you mean \[followers\]"),
        ({"leader": ["a"], "followers": [f"n{n}" for n in range(64)]}, "65 nodes, and the limit is 64"),
    ],
)
def test_an_unclear_inventory_names_its_cause(groups, said):
    with pytest.raises(SparkError, match=said):
        inventory.check(groups, [])


@pytest.mark.parametrize(("encoding", "said"), [("utf-8-sig", "byte order mark"), ("utf-16", "Save it as UTF-8")])
def test_an_inventory_that_ansible_cannot_read_names_its_cause(tmp_path, encoding, said):
    source = tmp_path / "sparks.ini"
    source.write_text("[leader]\na\n", encoding)
    with pytest.raises(SparkError, match=said):
        inventory.check({"all": []}, [str(source)])


@pytest.mark.parametrize(
    ("run", "skip", "chosen"),
    [
        (["all"], [], set(selection.ROLES)),
        (["all"], ["vllm_build"], set(selection.ROLES) - {"vllm_build"}),
        (["model_sync"], [], {"model_sync"}),
        (["status"], [], {"status"}),
        (["all", "bench"], [], {*selection.ROLES, "bench"}),
    ],
)
def test_tags_choose_roles_and_operations(run, skip, chosen):
    assert selection.select([f"dgx_spark.vllm.{role}" for role in selection.ROLES], run, skip) == chosen


def test_an_owners_tag_stands_for_the_roles_of_their_play():
    assert selection.select(["nginx", "dgx_spark.vllm.cuda_env"], ["gpu"], []) == {"cuda_env"}


@pytest.mark.parametrize(
    ("said", "kind", "fix"),
    [
        ("me@192.0.2.7: Permission denied (publickey,password).", "ssh-login-failed", "ssh-copy-id me@192.0.2.7"),
        ("Missing sudo password", "sudo-password-needed", "-K"),
        ("sudo: a password is required", "sudo-password-needed", "-K"),
        ("Incorrect sudo password", "sudo-password-wrong", "-K"),
        (
            "WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!\nHost key verification failed.",
            "ssh-host-key-changed",
            "ssh-keygen -R 192.0.2.7",
        ),
        ("ssh: connect to host 192.0.2.7 port 22: No route to host", "node-unreachable", "ssh me@192.0.2.7"),
        ("ssh: Could not resolve hostname x: Name or service not known", "node-unreachable", "ansible_host="),
        ("/bin/sh: 1: /usr/bin/python3: not found", "python-missing", "python3"),
    ],
)
def test_each_refusal_has_its_fix(said, kind, fix):
    finding = look.login_finding("spark-02", said, "192.0.2.7", "me", 22)
    assert (finding.id, finding.host) == (kind, "spark-02")
    assert fix in finding.fix


def test_the_controller_knows_itself_and_takes_no_tunnel_for_itself():
    assert look.is_controller("127.0.0.1", "22")
    assert look.is_controller(socket.gethostname())
    assert not look.is_controller("127.0.0.1", 2222)


def test_a_refused_password_with_a_comment_is_blamed_and_not_shown():
    refusal = look.login_finding("a", "Incorrect sudo password", "a")
    fix = look.with_password_comment(refusal, {"ansible_become_password": "hunter2  # sudo"}).fix
    assert ("ansible_become_password" in fix, "comment" in fix, "hunter2" in fix) == (True, True, False)
    assert look.with_password_comment(refusal, {"ansible_become_password": "hunter#2"}) == refusal
