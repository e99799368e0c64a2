import json
import re

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import inventory
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.inventory import misspelt
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import resources
from lab import ROOT, examples
from lab.host import TOOLS, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def ansible(program, *words):
    return run("env", f"ANSIBLE_COLLECTIONS_PATH={ROOT}/collections", TOOLS / program, *words, cwd=ROOT).stdout


def public(folder):
    return sorted(path.stem for path in ROOT.glob(f"plugins/{folder}/[a-z]*.py"))


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("module", public("modules")),
        ("filter", public("filter")),
        ("inventory", public("inventory")),
        ("role", list(resources.by_role())),
    ],
)
def test_ansible_doc_renders(kind, names):
    page = ansible("ansible-doc", "--type", kind, *(f"dgx_spark.vllm.{name}" for name in names)).lower()
    assert [name for name in names if f"dgx_spark.vllm.{name}" not in page] == []


def test_the_examples_that_need_no_hardware_run(tmp_path):
    tasks = [task for name in (*public("filter"), "ibdev2netdev_info") for task in examples.tasks(name)]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    printed = " ".join(ansible("ansible-playbook", tmp_path / "play.yml").split())
    for result in ("wrong-cuda-wheel", "32.0", "msg: - enp1s0f0np0", "msg: - 1 - 2 - 4"):
        assert result in printed


@pytest.mark.parametrize(
    "path", [ROOT / "sparks.ini", *sorted(ROOT.glob("inventories/*.*"))], ids=lambda path: path.name
)
def test_an_example_inventory_is_sound(path):
    listing = json.loads(ansible("ansible-inventory", "-i", path, "--list"))
    inventory.check({name: group.get("hosts", []) for name, group in listing.items()}, [])
    for variables in listing["_meta"]["hostvars"].values():
        assert (parse(variables).cluster.problems, misspelt(variables)) == ([], [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_variables_that_exist(page):
    text = page.read_text()
    prefixes = "|".join(["spark", *resources.by_role()])
    named = re.findall(rf"(?<![\w./-])(?<!inet )(?:{prefixes})_[a-z_]*[a-z]\b(?!\.py)", text)
    assert set(named) <= set(resources.options())


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files_and_headings_that_exist(page):
    def resolves(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not resolves(*link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[^)#]+)\)", PAGES[0].read_text().partition("\n## Manual\n")[2])
    assert {ROOT / path for path in listed} == set(PAGES[1:])
