"""Inventories from Windows editors, read through the clone's ansible.cfg."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
INI = "[leader]\r\nspark-01\r\n[all:vars]\r\nspark_model=~/modèles/A\r\n"
YAML = "leader:\r\n  hosts:\r\n    spark-01:\r\n      spark_model: ~/modèles/A\r\n"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [("sparks.ini", INI, "utf-8-sig"), ("sparks", INI, "utf-8-sig"), ("sparks.yml", YAML, "utf-8-sig")],
)
def test_a_marked_inventory_reads_like_a_plain_one(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    command = [Path(sys.executable).with_name("ansible-inventory"), "--list", "-i", tmp_path / name]
    done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    listing = json.loads(done.stdout)
    assert listing["leader"] == {"hosts": ["spark-01"]}
    assert listing["_meta"]["hostvars"] == {"spark-01": {"spark_model": "~/modèles/A"}}
    assert done.stderr == ""
