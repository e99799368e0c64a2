"""A script for a release's Python: FlashInfer builds and loads the goal's attention kernels, as in a first start."""

import torch
from flashinfer.prefill import get_batch_prefill_module
from flashinfer.xqa import get_xqa_module

TYPE, HEAD, QUERIES_A_KEY, PAGE = torch.bfloat16, 256, 16, 64

# With no position encoding of its own, no window, no cap on the logits and no sums in float16.
assert get_batch_prefill_module("fa2", TYPE, TYPE, TYPE, torch.int32, HEAD, HEAD, 0, False, False, False).paged_run
for tokens in (1, 2, 3):  # in a step, with up to two drafted
    assert get_xqa_module(TYPE, TYPE, PAGE, HEAD, QUERIES_A_KEY, False, TYPE, tokens).xqa
