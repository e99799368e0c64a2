"""A script for a vLLM release's Python: makes a GB10's engine config from each command line on standard input."""

import json
import sys
from pathlib import Path
from unittest import mock

import torch

# The compiled kernels need a driver, and no config runs one.
for library in ("_C", "_C_stable_libtorch", "vllm_flash_attn._vllm_fa2_C"):
    sys.modules[f"vllm.{library}"] = mock.MagicMock()
for ability in (
    "scaled_mm_supports_block_fp8",
    "scaled_mm_supports_fp8",
    "scaled_mm_supports_fp4",
    "group_gemm_supported",
):
    setattr(torch.ops._C, f"cutlass_{ability}", lambda capability: True)

import vllm.platforms  # noqa: E402
from vllm.platforms.cuda import NonNvmlCudaPlatform  # noqa: E402
from vllm.platforms.interface import DeviceCapability  # noqa: E402

CAPABILITY = DeviceCapability(12, 1)


class Gb10(NonNvmlCudaPlatform):
    get_device_capability = classmethod(lambda cls, device_id=0: CAPABILITY)
    get_device_name = classmethod(lambda cls, device_id=0: "NVIDIA GB10")
    get_device_total_memory = classmethod(lambda cls, device_id=0: 120 * 2**30)
    device_count = classmethod(lambda cls: 4)


vllm.platforms._current_platform = Gb10()

from vllm.config import set_current_vllm_config  # noqa: E402
from vllm.config import vllm as whole_config  # noqa: E402
from vllm.engine.arg_utils import AsyncEngineArgs  # noqa: E402
from vllm.model_executor.models import registry  # noqa: E402
from vllm.usage.usage_lib import UsageContext  # noqa: E402
from vllm.utils.argparse_utils import FlexibleArgumentParser  # noqa: E402

PARSER = AsyncEngineArgs.add_cli_args(FlexibleArgumentParser())
whole_config.HAS_TRITON = True  # without a GPU, Triton finds no driver
registry._run_in_subprocess = lambda function: function()  # which would import all this again


def check_attention(config):
    """What the chosen back end says when the layers are built."""
    model = config.model_config
    if backend := config.attention_config.backend:
        with set_current_vllm_config(config):
            reasons = backend.get_class().validate_configuration(
                head_size=model.get_head_size(),
                dtype=model.dtype,
                kv_cache_dtype=config.cache_config.cache_dtype,
                block_size=None,
                use_mla=model.use_mla,
                has_sink=False,
                use_sparse=False,
                use_mm_prefix=model.is_mm_prefix_lm,
                use_per_head_quant_scales=False,
                device_capability=CAPABILITY,
                attn_type="decoder",
            )
        if reasons:
            raise ValueError(reasons)


def verdict(words):
    try:
        arguments = AsyncEngineArgs.from_cli_args(PARSER.parse_args(words))
        config = arguments.create_engine_config(UsageContext.OPENAI_API_SERVER)
        check_attention(config)
    except (NotImplementedError, ValueError) as error:
        return {"refusal": str(error)}
    return {
        "refusal": "",
        "runner_v2": getattr(config, "use_v2_model_runner", True),
        "hash_lookahead": config.num_hash_lookahead_tokens,
        "asynchronous": config.scheduler_config.async_scheduling,
    }


Path(sys.argv[1]).write_text(json.dumps([verdict(words) for words in json.load(sys.stdin)]))
