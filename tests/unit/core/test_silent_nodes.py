"""What an owner is told when sudo does not come to an end."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import look

TIMEOUT = "Timeout (12s) waiting for privilege escalation prompt: "
OF_SUDO_RS = "[sudo: [sudo via ansible, key=abc] password:] Password:"


def test_a_node_that_is_gone_is_not_blamed_on_the_password():
    finding = look.login_finding("a", TIMEOUT, "192.0.2.7")
    assert (finding.id, finding.fix) == ("node-unreachable", "Check that this works: ssh -t 192.0.2.7 sudo true")


def test_with_a_password_it_may_also_be_sudo_rs():
    finding = look.login_finding("a", TIMEOUT, "192.0.2.7", has_password=True)
    assert (finding.id, "ansible_become_exe=sudo.ws" in finding.fix) == ("node-unreachable", True)


@pytest.mark.parametrize(
    ("said", "kind", "fix"),
    [
        (TIMEOUT + OF_SUDO_RS, "sudo-prompt-unknown", "ansible_become_exe=sudo.ws"),
        (f"Timed out waiting for become success.\n>>> Standard Error\n{OF_SUDO_RS}", "sudo-prompt-unknown", "sudo.ws"),
        ("sudo: interactive authentication is required", "sudo-password-needed", "-K"),
    ],
)
def test_the_words_of_sudo_rs_are_known(said, kind, fix):
    finding = look.login_finding("a", said, "192.0.2.7")
    assert (finding.id, fix in finding.fix) == (kind, True)


def test_a_module_that_crashes_is_no_absent_node():
    assert look.login_finding("a", "MODULE FAILURE\nMemoryError", "192.0.2.7", has_answered=True).id == "look-failed"
