"""What ansible-playbook prints in a clone, and what it refuses before any login."""

import json
import re
import sys
from pathlib import Path

import pytest

from lab import fit
from lab.host import ROOT, run

PYTHON = f"ansible_python_interpreter={sys.executable}"
QUIET = [
    {"name": "Does nothing", "ansible.builtin.set_fact": {"a": 1}},
    {"name": "Is skipped", "ansible.builtin.fail": None, "when": "false"},
    {"name": "Is ignored", "ansible.builtin.fail": {"msg": "harmless"}, "ignore_errors": True},
    {"block": [{"ansible.builtin.fail": {"msg": "harmless"}}], "rescue": [{"ansible.builtin.set_fact": {"a": 2}}]},
]
CHANGE = {"name": "Oil the hinges", "ansible.builtin.set_fact": {"a": 1}, "changed_when": "true", "loop": [1, 2]}
INVENTORY = "[leader]\nleft\n[followers]\nright\n[all:vars]\nansible_ssh_executable=./ssh\nansible_host=127.0.0.1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """With an ssh that only notes its use."""
    monkeypatch.chdir(tmp_path)
    Path("ssh").write_text("#!/bin/sh\ntouch ssh.log\necho 'Permission denied (password).' >&2\nexit 255\n")
    Path("ssh").chmod(0o755)
    Path("sparks.ini").write_text(f"{INVENTORY}ansible_port=1\n")


def play(tasks, *arguments):
    Path("play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    command = [*fit.from_clone()[:-1], "play.yml", "-i", "left,right", "-c", "local", "-e", PYTHON, *arguments]
    done = run(*command, check=False)
    assert "callback" not in done.stderr  # Ansible only warns of one that fails
    return re.sub(r"in (\d+ min )?\d+ s", "in TIME", done.stdout).splitlines()


def site(*arguments, playbook=ROOT / "site.yml"):
    command = fit.from_clone()
    command.insert(1, f"ANSIBLE_COLLECTIONS_PATH={ROOT}/collections")
    return run(*command[:-1], playbook, "-i", "sparks.ini", *arguments, check=False)


def test_a_run_that_does_nothing_prints_one_line():
    assert play(QUIET) == ["Done in TIME. Nothing needed changing."]


def test_a_change_takes_one_line_for_all_hosts_and_an_owners_message_stays():
    tasks = [*QUIET, CHANGE, {"ansible.builtin.debug": {"msg": "all oiled"}, "run_once": True}]
    assert play(tasks) == ["  changed left, right: Oil the hinges", "  left: all oiled", "Done in TIME."]


def test_check_mode_says_would():
    lines = ["  would change left, right: Oil the hinges", "Checked in TIME. A real run would make the changes above."]
    assert play([CHANGE], "--check") == lines


def test_an_error_comes_once_and_last_as_plain_text():
    tasks = [{"block": [{"ansible.builtin.fail": {"msg": 'It is "stuck".\nOil it.'}}], "always": [CHANGE]}]
    assert play(tasks) == ["  changed left, right: Oil the hinges", 'It is "stuck".', "Oil it."]


def test_a_programs_failure_has_its_task_and_its_words_and_no_log_hides_them():
    task = {"name": "Open", "ansible.builtin.command": "sh -c 'echo {{ item }} is stuck >&2; false'", "loop": ["door"]}
    first, *rest = play([{**task, "run_once": True}])
    assert (first.startswith("left, in the task 'Open': "), rest) == (True, ["door is stuck"])
    hidden = "\n".join(play([{**task, "no_log": True}]))
    assert ("left, in the task 'Open': " in hidden, "door" in hidden) == (True, False)


def test_v_gives_ansibles_own_output():
    printed = "\n".join(play([CHANGE], "-v"))
    assert all(word in printed for word in ("PLAY [all]", "TASK [Oil the hinges]", "changed: [left]", "PLAY RECAP"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--tags", "plan,stauts"], "There is no tag 'stauts'. Did you mean status?"),
        (["--skip-tags", "serve"], "There is no tag 'serve'. Did you mean vllm_serve?"),
        (["--tags", "xyzzy"], "There is no tag 'xyzzy'. The tags are plan, status, "),
    ],
)
def test_an_unknown_tag_fails_before_any_login(arguments, said):
    done = site(*arguments)
    first, last = done.stdout.splitlines()
    assert (done.returncode, first.startswith(said), last) == (2, True, "Nothing was changed.")
    assert not Path("ssh.log").exists()


def test_a_playbook_that_only_imports_ours_is_as_strict_and_one_with_more_plays_keeps_its_own_tags():
    ours = {"ansible.builtin.import_playbook": "dgx_spark.vllm.site", "tags": ["sparks"]}
    Path("mine.yml").write_text(json.dumps([ours]))
    assert "Did you mean stop?" in site("--tags", "stpo", playbook="mine.yml").stdout
    assert not Path("ssh.log").exists()
    assert (
        "[ssh-login-failed]"
        in site("--tags", "sparks", "--skip-tags", "molecule-notest,notest", playbook="mine.yml").stdout
    )

    Path("mine.yml").write_text(json.dumps([ours, {"hosts": "all", "tags": ["stats"]}]))
    printed = site("--tags", "stats", playbook="mine.yml").stdout
    assert ("Did you mean status?" in printed, "[ssh-login-failed]" in printed) == (True, True)


@pytest.mark.parametrize("line", ["ansible_user=owner  # me", "ansible_ssh_private_key_file=~/key ; mine"])
def test_a_comment_in_a_login_variable_is_named_once(line):
    Path("sparks.ini").write_text(f"{INVENTORY}ansible_port=1  # Ansible reads this one well\n{line}\n")
    name, _, value = line.partition("=")
    first, last = site("--tags", "status").stdout.splitlines()
    assert first.startswith(f"{name} is {value!r}. Under [all:vars]")
    assert (last, "ssh-copy-id" in first, Path("ssh.log").exists()) == ("Nothing was changed.", False, False)
