import os

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import resources

GB10 = [*[2808000] * 5, *[3900000] * 5, *[2860000] * 5, *[4004000] * 5]
BIG = {*range(5, 10), *range(15, 20)}


@pytest.mark.parametrize(
    ("tops", "allowed", "kept"),
    [
        (GB10, range(20), BIG),
        (GB10, range(8), {5, 6, 7}),  # by an owner's CPUAffinity
        (GB10, range(4), {0, 1, 2, 3}),
        ([3700000] * 4, range(4), {0, 1, 2, 3}),
        ([], range(4), {0, 1, 2, 3}),
    ],
)
def test_a_service_keeps_to_the_big_cores_among_its_own(tmp_path, monkeypatch, tops, allowed, kept):
    for core, top in enumerate(tops):
        files.write(tmp_path / f"cpu{core}/cpufreq/cpuinfo_max_freq", f"{top}\n")
    masks = [set(allowed)]
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: masks[-1])
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, mask: masks.append(mask))
    resources.keep_to_big_cores(tmp_path)
    assert masks[-1] == kept
