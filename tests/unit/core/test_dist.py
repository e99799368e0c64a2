import json
import shutil
import tarfile
from pathlib import Path

import pytest

import dist
from lab import ROOT, checkout
from lab.host import run

SECRET = "an-owners-own-text"
BROWSE = "https://example.org/files"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """An owner has used it: their files lie in it, whether git ignores them, tracks them or knows nothing of them."""
    folder = checkout.clone(tmp_path_factory.mktemp("clone"))
    (folder / "group_vars").mkdir()
    for name in ("sparks.env", "home.ini", "group_vars/all.yml", "docs/id_ed25519", "sparks.ini", "README.md"):
        with (folder / name).open("a") as file:
            file.write(SECRET)
    run(*checkout.GIT, "add", "home.ini", cwd=folder)
    return folder


def files_of(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(".tar.gz")]
    return {path: path.read_bytes() for path in paths if not {".git", "__pycache__"} & set(path.parts)}


def test_it_ships_the_commit_with_the_publishers_address_and_changes_no_file(clone):
    before = files_of(clone), run("git", "status", "--short", cwd=clone).stdout
    printed = checkout.make_dist(clone, f"REPOSITORY={checkout.ADDRESS}.git").stdout
    assert (files_of(clone), run("git", "status", "--short", cwd=clone).stdout) == before
    assert "not committed are left out" in printed

    with tarfile.open(next(clone.glob("*.tar.gz"))) as tarball:
        packed = {member.name: tarball.extractfile(member).read() for member in tarball if member.isfile()}
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=clone).stdout.splitlines()
    assert set(packed) - set(committed) == {"MANIFEST.json", "FILES.json"}
    assert {name for name in committed if name.startswith(("plugins/", "roles/", "playbooks/"))} <= set(packed)
    assert [name for name, content in packed.items() if SECRET.encode() in content] == []
    assert [name for name in packed if name.startswith((".", "sparks."))] == [".ansible-lint-ignore"]
    assert json.loads(packed["MANIFEST.json"])["collection_info"]["repository"] == checkout.ADDRESS
    commit = run("git", "rev-parse", "HEAD", cwd=clone).stdout.strip()
    assert f"]({checkout.ADDRESS}/blob/{commit}/docs/testing.md)" in packed["README.md"].decode()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ([], "REPOSITORY is not set. Run: make dist REPOSITORY="),
        (["REPOSITORY=example.org/a"], "REPOSITORY must be the address of a web page"),
        (["REPOSITORY=git@example.org:a/b.git"], "REPOSITORY must be"),
        ([f"REPOSITORY=https://me:{SECRET}@example.org/a"], "with no login"),
        ([f"REPOSITORY=https://example.org/a?token={SECRET}"], "REPOSITORY must be"),
        (["REPOSITORY=https://example.org/a$b"], "REPOSITORY must be"),
        (["REPOSITORY=https://example.org/a\nname: other"], "REPOSITORY must be"),
        ([f"REPOSITORY={checkout.ADDRESS}", "BROWSE=main"], "BROWSE must be"),
    ],
)
def test_it_refuses_a_missing_or_malformed_address_and_repeats_no_token(clone, variables, message):
    done = checkout.make_dist(clone, *variables, check=False)
    assert (done.returncode, message in done.stderr, SECRET in done.stdout + done.stderr) == (2, True, False)


def test_it_says_so_outside_a_clone(tmp_path):
    (tmp_path / "tools").mkdir()
    for name in ("Makefile", "tools/dist.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    assert "is not a git clone" in checkout.make_dist(tmp_path, f"REPOSITORY={checkout.ADDRESS}", check=False).stderr


def test_relative_links_become_absolute():
    text = "[`a`](../../docs/a.md#part), [b](b.md)"
    wanted = f"[`a`]({BROWSE}/docs/a.md#part), [b]({BROWSE}/roles/one/b.md)"
    assert dist.with_absolute_links(text, Path("roles/one"), BROWSE) == wanted


@pytest.mark.parametrize("text", ["[a](#part)", "[a](https://example.com/a.md)", "`x[0](y)`", "```\nx[0](y)\n```"])
def test_other_links_and_code_stay(text):
    assert dist.with_absolute_links(text, Path(), BROWSE) == text


def test_every_role_has_the_readme_that_galaxy_requires():
    assert [role.name for role in ROOT.glob("roles/*") if not (role / "README.md").is_file()] == [], "Run: make docs"
