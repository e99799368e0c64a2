import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flag_checks, flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.flag_checks import mistakes, retired
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.flags import Flag, Flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, data

OLD, NEW = catalog.wheels()["0.33.0"], catalog.wheels()["0.35.0"]


def one(line):
    """One flag, whatever its words are."""
    words = tuple(shlex.split(line))
    return Flags((Flag(words[0].lstrip("-"), words),))


@pytest.mark.parametrize("wheel", catalog.wheels().values(), ids=lambda wheel: wheel.version)
@pytest.mark.parametrize(
    "line",
    [
        "--max_num_seqs=4 --max-num-batched 8k --kv-cache-memory 20G --max-model-len AUTO",
        "--max-num-seq 4 --max-model-len 25.6k --max-logprobs -1 --seed=-3 --kv-cache-memory-bytes None",
        "-tp 2 -pp=1 -ep -dcp 1 -qfp8 --device-memory-utilization .7",
        "-O3",
        "-O 2",
        "-O=1",
        "-cc.mode 0 -cc.cudagraph_mode piecewise -cc.custom_ops+ all -cc.pass_config.fuse_norm_quant true",
        "--speculative_config.method mtp -sc.num-speculative-tokens=2 -sc.attention_backend auto",
        "--no-enable-prefix-caching --disable-chunked-prefill --disable-log-requests --enable-custom-all-reduce",
        "--moe-backend FlashInfer-Cutlass --attention-backend flash_attn --load-format InstantTensor",
        "--cudagraph-capture-sizes 1 2 4 --max-lora-rank 64 --lora-modules a=/a b=/b --hf-token",
        """--hf-overrides '{"any": 1}' --allowed-origins '["*"]'""",
        "--chat-template '{{ messages }}' --model-impl mine --distributed-executor-backend my.Executor",
        "--tool-parser-plugin mine.py --tool-call-parser mine --reasoning-parser mine",
        "--load-format mine --load-format auto -sc.method mine -sc.method mtp",
        "--reasoning_parser_plug mine.py --reasoning-parser mine",
        "--reasoning-parser None --quantization modelopt_nvfp4 --additional-config.mark -x",
    ],
)
def test_all_that_vllm_takes_passes(wheel, line):
    assert mistakes(flags.parse(line), wheel) == []


def test_only_a_config_that_vllm_checks_at_once_may_hold_sizes():
    assert mistakes(one("""--kv-events-config '{"hwm": 80k, "topic": "1.5K"}'"""), OLD) == []
    assert [each.kind for each in mistakes(one("""-sc '{"max_model_len": 80k}'"""), OLD)] == ["json"]


@pytest.mark.parametrize(
    ("line", "kind", "what", "fix"),
    [
        ("--max-nun-seqs 4", "flag", "does not know --max-nun-seqs", "Did you mean --max-num-seqs?"),
        ("--tp 2", "flag", "does not know --tp", "Did you mean -tp?"),
        ("-max-model-len 9", "flag", "does not know -max-model-len", "Did you mean --max-model-len?"),
        ("-quantization fp8", "flag", "does not know -quantization", "Did you mean --quantization?"),
        ("--no-enforse-eager", "flag", "does not know --no-enforse-eager", "Did you mean --no-enforce-eager?"),
        ("--no-disable-log-stats", "flag", "does not know --no-disable-log-stats", "has no such form"),
        ("--max-num-s 4", "flag", "several flags", "--max-num-scheduled-tokens or --max-num-seqs?"),
        ("--swap-space 4", "flag", "does not know --swap-space", "Remove it."),
        ("--task embed", "flag", "does not know --task", "Use --runner or --convert"),
        ("--kv-cache-dtype fp9", "value", "does not know --kv-cache-dtype fp9", "Did you mean fp8?"),
        ("--dtype BFLOAT16", "value", "does not know --dtype BFLOAT16", "Did you mean bfloat16?"),
        ("--tool-call-parser qwen3-coder", "value", "qwen3-coder", "Did you mean qwen3_coder?"),
        ("-q fp9", "value", "does not know -q fp9", "Did you mean fp8?"),
        ("--runner embed", "value", "--runner embed", "It takes auto, draft, generate or pooling."),
        ("--max-lora-rank 48", "value", "48", "It takes 1, 8, 16, 32, 64, 128, 256, 320 or 512."),
        ("--max-num-seqs 4k", "value", "needs a whole number", ""),
        ("--max-model-len 1.5K", "value", "a size such as 32k, or auto", ""),
        ("--gpu-memory-utilization 70%", "value", "needs a number", ""),
        ("--cudagraph-capture-sizes 1 2,4", "value", "and got 2,4", ""),
        ("--max-num-seqs", "value", "needs a value after --max-num-seqs", "Give it one."),
        ("--max-num-seqs 4 8", "value", "takes one value", "single quotes"),
        ("--enforce-eager false", "value", "takes no value", "--no-enforce-eager"),
        ("--max-num-seqs.most 4", "value", "takes no keys", ""),
        ("-sc.method mpt", "value", "does not know method mpt in -sc", "Did you mean mtp?"),
        ("-cc.level 3", "value", "does not know the key level in -cc", ""),
        ("""-sc '{"num_spec_tokens": 2}'""", "value", "the key num_spec_tokens", "num_speculative_tokens?"),
        ("-cc 3", "value", "needs a JSON object", "-O3"),
        ("""-sc '{{"method": "mtp"}}'""", "json", "not valid JSON", "braces are doubled"),
        ("""--hf-overrides '{{"a": 1}}'""", "json", "not valid JSON", "braces are doubled"),
        ("-sc {method:mtp}", "json", "{method:mtp}", "single quotes"),
        ("--allowed-origins *", "json", "not valid JSON", "single quotes"),
        ("-sc '{\u201cmethod\u201d: 1}'", "json", "column 2", "left double quotation mark"),
        ("""-cc '{"a": 80m,}'""", "json", "char 10", "single quotes"),
    ],
)
def test_a_mistake_names_its_cause_and_its_fix(line, kind, what, fix):
    (found,) = mistakes(one(line), OLD)
    assert (found.flag, found.kind) == (one(line).flags[0], kind)
    assert what in found.what
    assert fix in found.fix


@pytest.mark.parametrize("line", ["-sc.method mine", "-sc.moe_backend mine", "--moe-backend mine"])
def test_a_name_is_looked_up_also_in_a_release_where_a_plugin_could_add_it(line):
    typed = flags.parse(line)
    assert list(flag_checks.lacks(OLD, typed)) == []
    counts = [len(mistakes(typed, wheel, plugins=plugins)) for wheel in (OLD, NEW) for plugins in (False, True)]
    assert counts == [1, 1, 1, 0]


def test_all_mistakes_are_found_at_once_and_a_removal_is_none():
    line = {
        "mxfp4-layers": "moe",
        "max-num-seqs": 4,
        "speculative-config": {"method": "guess", "moe_backend": "mine", "depth": 1},
        "load-format": "mine",
        "never-was": None,
    }
    assert [each.unknown for each in mistakes(flags.parse(line), OLD)] == [
        "--mxfp4-layers",
        "--speculative-config method guess",
        "--speculative-config moe_backend mine",
        "--speculative-config depth",
        "--load-format mine",
    ]


def test_a_plugin_can_add_only_what_vllm_lets_it():
    line = "--load-format mine --tool-call-parser mine --dtype mine"
    assert [each.unknown for each in mistakes(flags.parse(line), OLD, plugins=True)] == ["--dtype mine"]
    found = mistakes(flags.parse(f"{line} --tool-parser-plugin mine.py"), OLD)
    assert [each.unknown for each in found] == ["--load-format mine", "--dtype mine"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(sorted(OLD.spellings)),
    st.sampled_from(["", "x", ".", ".method", ".method+", ".a.b=", "=", "={"]),
    st.lists(st.text() | st.from_regex(r'[{\["]{1,2}[a-z0-9":, ]*[}\]]?', fullmatch=True), max_size=2),
)
def test_any_words_get_an_answer(word, tail, values):
    flag = Flag(word, (word + tail, *values))
    assert all(each.flag == flag and each.what for each in mistakes(Flags((flag,)), OLD))


def test_a_retired_flag_is_gone_and_a_renamed_ones_successor_is_there():
    assert "KV cache" in retired("swap-space") == retired("--swap_space")
    assert [retired(name) for name in ("max-num-seqs", "mxfp4-layers", "task")] == ["", "", ""]
    for name in (*data.load("flag_changes")["retired"], *data.load("flag_changes")["renamed"]):
        assert [each.unknown for each in mistakes(one(f"--{name}"), NEW)] == [f"--{name}"]
    for successor in data.load("flag_changes")["renamed"].values():
        for word in re.findall(r"--\S+", successor):
            assert [each for each in mistakes(one(f"{word} auto"), NEW) if each.unknown and "." in word] == []
            assert word.partition(".")[0] in NEW.spellings


def test_a_release_lacks_the_flags_keys_and_values_that_only_another_has():
    old, new = OLD.options["speculative-config"], NEW.options["speculative-config"]
    key = min(set(new.keys) - set(old.keys))
    backend = min(set(NEW.options["moe-backend"].choices.names) - set(OLD.options["moe-backend"].choices.names))
    line = f"-sc.{key} 1 --moe_backend {backend} --mamba-cache-mode align --never-was --dtype mine --max-num-seqs x"
    typed = flags.parse(line)
    assert list(flag_checks.lacks(OLD, typed)) == [
        (what, version) for what in (f"-sc {key}", f"--moe-backend {backend}") for version in ("0.36.0", "0.35.0")
    ]
    assert list(flag_checks.lacks(NEW, typed)) == [("--mamba-cache-mode", "0.33.0")]
    # The release that has the flag lacks this value, and the other lacks the flag.
    assert list(flag_checks.lacks(OLD, flags.parse("--mamba-cache-mode all"))) == []


@pytest.mark.parametrize("wheel", catalog.wheels().values(), ids=lambda wheel: wheel.version)
def test_the_options_cover_the_flags_and_the_variables_are_vllms(wheel):
    assert [name for name in wheel.flags if f"--{name}" not in wheel.spellings] == []
    assert wheel.options["tool-call-parser"].choices.names == wheel.choices["tool-call-parser"]
    assert {"VLLM_HOST_IP", "VLLM_CACHE_ROOT"} <= set(wheel.variables)
    assert all(name.startswith("VLLM_") for name in wheel.variables)
