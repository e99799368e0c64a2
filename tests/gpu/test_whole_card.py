"""The KV cache as an owner gets it, sized by vLLM. That needs a card on which nothing else moves, so it comes last."""

import re
from functools import partial

from lab_gpu import turns
from lab_gpu.pair import Alone


def test_a_cache_that_vllm_sizes_gives_the_same_turns(starts, version, tmp_path):
    for _, _, stop in starts.values():
        stop()
    # FlashInfer's sampler would only add a compile that the default plan has been through.
    server = Alone(tmp_path, version, vllm_serve_env={"VLLM_USE_FLASHINFER_SAMPLER": "0"})
    with server.serving() as course:
        log = server.leader.log
        print(f"\n{version}, measured memory, after {course[-1][0]:.0f} s: {course[-1][2]}")
        print(*re.findall(r"(?:Available|Extended|GPU) KV cache.*", log), sep="\n")
        talks, use = server.ask(turns.counted)
        gap = server.ask(partial(turns.gap, talks=talks))
    print(f"{use}: {gap}")
    assert ("agreed with a fresh prefill" in course[-1][2], "Available KV cache memory" in log) == (True, True)
    is_extensible = "extensible-cache" in [choice.name for choice in server.leader.setup.safer_choices]
    assert ("Extended KV cache to" in log) == is_extensible
    assert (0.5 < use.accepted / use.drafted < 0.95, use.has_resumed) == (True, True)
    assert gap.worst < turns.ROUNDING
