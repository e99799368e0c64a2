from dataclasses import dataclass, field
from typing import Literal

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Phase
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan
from lab import goal


@dataclass
class Sample:
    count: int
    share: float = 0.5
    phase: Phase | None = None
    size: Literal["small", "large"] = "small"
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)


def test_a_whole_plan_comes_back_as_it_was():
    plan = goal.plan(goal.sparks())
    assert codec.encode(codec.decode(ClusterPlan, plan)) == plan


def test_a_later_versions_field_is_passed_over_and_an_earlier_ones_lack_is_filled():
    data = {"count": 1, "share": 1, "phase": "serving", "names": {"a": ["b"]}, "of_the_future": 2}
    assert codec.decode(Sample, data) == Sample(1, 1, Phase.SERVING, "small", {"a": ("b",)})


@pytest.mark.parametrize(
    ("data", "place"),
    [
        ({}, "Sample lacks count"),
        ({"count": "sesame"}, "Sample.count must be int"),
        ({"count": True}, "Sample.count must be int"),
        ({"count": 1, "phase": "sesame"}, "Sample.phase"),
        ({"count": 1, "size": "sesame"}, "Sample.size"),
        ({"count": 1, "names": {"a": "sesame"}}, "Sample.names[a]"),
        (["sesame"], "Sample must be"),
    ],
)
def test_a_wrong_value_is_named_by_its_place_and_never_shown(data, place):
    with pytest.raises(codec.CodecError) as refusal:
        codec.decode(Sample, data)
    assert (place in refusal.value.message, "sesame" in refusal.value.message) == (True, False)
