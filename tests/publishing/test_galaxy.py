"""Galaxy's importer and ansible-builder themselves, on what a publisher and an owner get."""

import ast
import json
import re
import sys
from importlib import metadata

import pytest
import yaml

from lab import ROOT, checkout, fit
from lab.host import run

GALAXY = ROOT / ".venv-galaxy/bin"


def offline(program, *words, cwd):
    """With no network at all, and out of sight of the clone's collection and of this machine's settings."""
    if not (GALAXY / program).exists():
        pytest.fail(f"{GALAXY / program} is missing. Run: make test-publishing")
    env = "env", "-i", f"PATH={GALAXY}:/usr/bin:/bin", f"HOME={cwd}", "LANG=C.UTF-8"
    return run("unshare", "--net", "--map-root-user", *env, GALAXY / program, *words, cwd=cwd)


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower()


def imported_on_the_controller():
    """The distributions that the controller's plugins import. Modules run on the nodes."""
    packages = set()
    for path in ROOT.glob("plugins/**/*.py"):
        if path.relative_to(ROOT).parts[1] not in ("modules", "module_utils"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    packages.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    packages.add(node.module)
    foreign = {package.partition(".")[0] for package in packages} - {*sys.stdlib_module_names, "ansible_collections"}
    known = metadata.packages_distributions()
    return {known.get(package, [package])[0].lower() for package in foreign}


def test_the_importer_accepts_the_tarball_without_a_warning(tarball, tmp_path):
    log = offline("python", "-m", "galaxy_importer.main", tarball, cwd=tmp_path).stdout.splitlines()
    assert [line for line in log if line.startswith(("WARNING", "ERROR"))] == []
    assert "...ansible-lint run complete" in log

    result = json.loads((tmp_path / "importer_result.json").read_text())
    assert result["metadata"]["repository"] == checkout.ADDRESS
    contents = result["docs_blob"]["contents"]
    roles = {one["content_name"] for one in contents if one["content_type"] == "role" and one["readme_html"]}
    assert roles == {role.name for role in ROOT.glob("roles/*")}
    documented = {one["content_name"] for one in contents if one["doc_strings"]}
    assert {path.stem for path in ROOT.glob("plugins/*/[a-z]*.py")} <= documented
    links = re.findall(r'href="([^"#]+)', result["docs_blob"]["collection_readme"]["html"])
    assert links
    assert [link for link in links if not link.startswith("https://")] == []


def test_an_execution_environment_gets_what_the_plugins_import_and_ssh(installed, tmp_path):
    printed = offline("ansible-builder", "introspect", installed, cwd=tmp_path).stdout
    found = yaml.safe_load(printed[printed.index("---") :])
    python = {name_of(line) for line in found["python"]}
    assert python == imported_on_the_controller() - {"ansible-core", "jinja2", "pyyaml"}

    (tmp_path / "bindep.txt").write_text("\n".join(found["system"]) + "\n")
    listed = offline("bindep", "--list_all", "newline", cwd=tmp_path).stdout
    assert listed.split() == ["openssh-client"]
    assert [line for line in found["system"] if line.startswith("openssh-clients [platform:rpm]")]


def test_fit_runs_where_it_is_installed(installed, tmp_path):
    model = fit.stand_in(tmp_path, "qwen3.5-122b")
    run(*fit.from_installed(installed), "-e", f"spark_model={model.name}", "-e", "spark_fit_nodes=2", cwd=tmp_path)
    planned = json.loads((tmp_path / "sparks-fit.json").read_text())["deployments"]["default"]
    assert (planned["verdict"], planned["tensor_parallel_size"]) == ("fits", 2)
