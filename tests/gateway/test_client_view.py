"""What status finds when it asks the real gateway."""

import time
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, records
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import client_view
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Task
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Phase
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates
from lab import certificate

HOST, NAME = "127.0.0.1", "spark.example.org"


def view(site, key="main-key", authority="", address=HOST, hostnames=()):
    files.write(secrets.path(site.layout, secrets.KEY), key)
    records.save(
        secrets.path(site.layout, secrets.ACCESS), secrets.Access(authority=authority, hostnames=list(hostnames)), 1
    )
    return client_view.take(site.layout, replace(site.gateway, host="0.0.0.0"), address)


def test_each_model_is_asked_for_its_own_task_with_the_main_key(empty):
    for task in Task:
        empty.add(task.value, [f"org/{task.value}"], task)
    empty.add("slow", ["org/slow"], phase=Phase.LOADING)
    answers = view(empty.start()).models
    assert "/v1/completions answered 503" in answers.pop("org/slow").failure
    assert answers == {f"org/{task.value}": client_view.Answer() for task in Task}
    assert "answered 401" in view(empty, key="another").listing.failure


def test_our_certificate_must_have_the_name_that_clients_are_given(empty):
    authority = certificates.new_authority()
    empty.add("default", ["chat"])
    empty.start(certificates.issue(authority, ["spark.local", "192.168.1.9"]))
    found = view(empty, authority=authority, hostnames=["spark.local"])
    assert (found.is_ours, found.rejection, found.models) == (True, "", {"chat": client_view.Answer()})
    assert found.expires == pytest.approx(time.time() + 823 * 86400, abs=600)
    assert "not valid for '127.0.0.1'" in view(empty, authority=authority).rejection
    assert (
        "not valid for 'new.local'"
        in view(empty, authority=authority, hostnames=["spark.local", "new.local"]).rejection
    )


@pytest.mark.parametrize(
    ("covers", "seconds", "name", "rejection"),
    [
        (NAME, 600, NAME, ""),
        (NAME, -5, NAME, "certificate has expired"),
        ("192.168.1.9", 600, HOST, "IP address mismatch, certificate is not valid for '127.0.0.1'"),
    ],
)
def test_an_owners_certificate_is_judged_under_its_own_name(empty, covers, seconds, name, rejection):
    empty.add("default", ["chat"])
    found = view(empty.start("".join(certificate.owners(covers, seconds))), authority=certificates.new_authority())
    assert (found.is_ours, found.name, found.rejection) == (False, name, rejection)
    assert found.expires == pytest.approx(time.time() + seconds, abs=60)
    assert found.models == ({} if rejection else {"chat": client_view.Answer()})
