"""A few lines of YAML that stand for billions of values."""

import resource
import subprocess
import sys

import pytest

from lab.host import ROOT

READ = """
import sys
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import recipe_formats
recipe_formats.parse(sys.stdin.buffer.read(), "mine.yaml")
"""
MERGED = [f"k{at}: &k{at} {{<<: [{', '.join([f'*k{at - 1}'] * 30)}]}}" for at in range(1, 9)]
BOMBS = {"list": f"x: &a [{','.join(['*a'] * 20_000)}]", "merge": "\n".join(["k0: &k0 {a: 1}", *MERGED])}


@pytest.mark.parametrize("kind", BOMBS)
def test_aliases_are_refused_in_little_memory(kind):
    ended = subprocess.run(
        [sys.executable, "-c", READ],
        input=f"model: acme/Tiny\n{BOMBS[kind]}",
        text=True,
        capture_output=True,
        check=False,
        timeout=60,
        env={"PYTHONPATH": str(ROOT / "collections")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (200 * 2**20,) * 2),
    )
    assert "more than 50000 values" in ended.stderr.splitlines()[-1]
