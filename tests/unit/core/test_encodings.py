"""Every file that an owner writes is UTF-8, with or without a byte order mark. All else gets the same message."""

import base64
import re
import subprocess

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import make
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flag_files, flags, inventory, recipe_formats
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import prompts

ISSUED = certificates.issue(certificates.new_authority(), ["spark-01"])
CERT = certificates.public_part(ISSUED)
KEY = ISSUED.removeprefix(CERT)
PATCH = "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+café\n"


def check_patch(path):
    if problems := parse({"vllm_build_patches": [str(path)]}).cluster.problems:
        raise SparkError(problems[0].message)


def template(path):
    (flag,) = flags.parse("--chat-template mine.jinja").flags
    return flag_files.attach(flag, path.read_bytes(), str(path), Layout())


FILES = {
    "inventory": (
        "[leader]\na\n[all:vars]\nspark_model=~/café\n",
        lambda path: inventory.check({"leader": ["a"]}, [str(path)]),
    ),
    "prompts": ("Describe a café.", lambda path: prompts.load([str(path)], [path.parent])),
    "certificate": (f"For the café\n{CERT}", lambda path: certificates.of_owner(str(path), KEY, path.parent)),
    "key": (f"For the café\n{KEY}", lambda path: certificates.of_owner(CERT, str(path), path.parent)),
    "recipe": (
        "```yaml\nmodel: a/b\nenv: {A: café}\n```\n",
        lambda path: recipe_formats.parse(path.read_bytes(), str(path)),
    ),
    "template": ("{{ messages }} café", template),
    "patch": (PATCH, check_patch),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_byte_order_mark_changes_nothing(tmp_path, kind):
    (text, read), path = FILES[kind], tmp_path / "mine.txt"
    path.write_text(text, "utf-8")
    plain = read(path)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert read(path) == plain


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("kind", FILES)
def test_another_encoding_is_refused_by_the_files_name(tmp_path, kind, encoding):
    (text, read), path = FILES[kind], tmp_path / "mine.txt"
    path.write_text(text, encoding)
    with pytest.raises(SparkError, match=rf"{re.escape(str(path))}\)? is not UTF-8 text\. Save it as UTF-8\.$"):
        read(path)


def test_an_inventory_may_be_a_program_a_folder_or_a_list_of_hosts(tmp_path):
    (program := tmp_path / "hosts").write_bytes(b"\x7fELF\0\xff")
    with pytest.raises(SparkError, match="not UTF-8"):
        inventory.check_encoding([str(program)])
    program.chmod(0o755)
    inventory.check_encoding([str(program), str(tmp_path), "spark-01," * 64])


def test_a_patch_with_a_byte_order_mark_applies(tmp_path):
    subprocess.run(["git", "init", "--quiet", tree := tmp_path / "tree"], check=True)
    make.apply_patches(tree, [["mine.patch", base64.b64encode(PATCH.encode("utf-8-sig")).decode()]])
    assert (tree / "new.txt").read_text("utf-8") == "café\n"
