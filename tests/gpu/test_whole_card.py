"""The KV cache as an owner gets it, sized by vLLM. That needs a card on which nothing else moves, so it comes last."""

import re
from functools import partial
from itertools import pairwise

from lab_gpu import turns


def test_a_cache_that_vllm_sizes_gives_the_same_turns(default, plain, starts, version):
    for server, _, stop in starts.values():
        if server is not plain:
            stop()
    # Each of the two ranks has half of the plan's share.
    default.upgrade(memory=("--gpu-memory-utilization", "0.4"))
    with default.serving() as course:
        log = default.leader.log
        talks, use = default.ask(turns.counted)
    gap = plain.ask(partial(turns.gap, talks=talks))
    print(f"\n{version}, measured memory, after {course[-1][0]:.0f} s: {course[-1][2]}\n{use}: {gap}")
    print(*re.findall(r"(?:Available|Extended|GPU) KV cache.*", log), sep="\n")
    assert ("agreed with a fresh prefill" in course[-1][2], "Available KV cache memory" in log) == (True, True)
    is_extensible = "extensible-cache" in [choice.name for choice in default.leader.setup.safer_choices]
    assert ("Extended KV cache to" in log) == is_extensible
    assert (0.5 < use.accepted / use.drafted < 0.95, use.has_resumed) == (True, True)
    assert gap.worst < turns.ROUNDING
    warm_up = sum(then[0] - now[0] for now, then in pairwise(course) if now[2].startswith("step 5"))
    print(f"The warm-up was shown for {warm_up:.0f} s.")
    assert warm_up > 5
