"""A script for a release's Python: FlashInfer builds and loads the goal's attention kernels, as in a first start."""

import torch
from flashinfer.prefill import get_batch_prefill_module
from flashinfer.xqa import get_xqa_module

TYPE, HEAD, QUERIES_A_KEY, PAGE = torch.bfloat16, 256, 16, 64

# With no position encoding of its own, no window, no cap on the logits and no sums in float16.
assert get_batch_prefill_module("fa2", TYPE, TYPE, TYPE, torch.int32, HEAD, HEAD, 0, False, False, False).paged_run
# A start with two drafted tokens asks for these four.
for tokens, is_ragged in ((1, False), (2, False), (2, True), (3, False)):
    assert get_xqa_module(TYPE, TYPE, PAGE, HEAD, QUERIES_A_KEY, False, TYPE, tokens, is_ragged).xqa
