"""The names of vLLM's metrics that the dashboard and the alerts use, against each locked release's source."""

import re
import tarfile

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import prometheus, upstream

MODULES = "vllm/v1/metrics/loggers.py", "vllm/v1/spec_decode/metrics.py"


@pytest.mark.parametrize("version", [wheel.version for wheel in catalog.locked()])
def test_a_release_exports_them(version, tmp_path):
    with tarfile.open(upstream.download(f"vllm=={version}", tmp_path, "--no-binary")) as sdist:
        source = "".join(sdist.extractfile(f"vllm-{version}/{name}").read().decode() for name in MODULES)
    texts = "".join(path.read_text() for path in prometheus.FILES.iterdir())
    # The client library adds these endings.
    used = {re.sub(r"_(total|bucket)$", "", name) for name in re.findall(r"vllm:\w+", texts)}
    assert used
    assert used - set(re.findall(r'"(vllm:\w+)"', source)) == set()
