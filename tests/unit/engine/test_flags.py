import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags, model_specs
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.values import VariableNames
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import command_line

JSON = '{"method": "mtp", "note": "50% of $HOME"}'


@pytest.mark.parametrize(
    "given",
    [
        {"max-num-seqs": 8, "--enforce-eager": True, "speculative-config": json.loads(JSON)},
        {"max-num-seqs": "8", "enforce-eager": "yes", "speculative-config": JSON},
        ["--max-num-seqs", 8, "--enforce-eager", "--speculative-config", JSON],
        ["--max-num-seqs 8", "--enforce-eager", f"--speculative-config {JSON}"],
        ["--max-num-seqs 8", "--enforce-eager", f"--speculative-config '{JSON}'"],
        f"--max-num-seqs 8 \\\n  --enforce-eager \\\r\n  --speculative-config '{JSON}'",
        json.dumps({"max-num-seqs": 8, "enforce-eager": True, "speculative-config": JSON}),
    ],
)
def test_every_form_gives_the_same_words(given):
    assert flags.parse(given).words() == ["--max-num-seqs", "8", "--enforce-eager", "--speculative-config", JSON]


@given(st.text().map("text {}".format).filter(lambda text: "\\" not in text))
def test_a_value_arrives_as_typed(value):
    words = ["--chat-template", value]
    for form in ({"chat-template": value}, words, shlex.join(words)):
        assert flags.parse(form).words() == words


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"enable-prefix-caching": False}, ["--no-enable-prefix-caching"]),
        ({"disable-log-stats": False}, []),
        ({"lora-modules": ["a=/a", "b=/b"]}, ["--lora-modules", "a=/a", "b=/b"]),
        ({"allowed-origins": ["*"]}, ["--allowed-origins", '["*"]']),
        ({"middleware": ["a.b", "c.d"]}, ["--middleware", "a.b", "--middleware", "c.d"]),
        ({"default-chat-template-kwargs.thinking": False}, ["--default-chat-template-kwargs.thinking", "false"]),
        ({"chat-template": "{{ messages }}"}, ["--chat-template", "{{ messages }}"]),
        ("--seed -1 -O3", ["--seed", "-1", "-O3"]),
        ("", []),
    ],
)
def test_values(given, words):
    assert flags.parse(given).words() == words


@pytest.mark.parametrize("typed", ["-tp 2", "-tp=2", "--tensor_parallel_size=2", "--tensor-parallel 2"])
def test_any_spelling_replaces_the_default(typed):
    merged = flags.parse(typed).over(flags.parse({"tensor-parallel-size": 1, "seed": 3}))
    assert merged.words() == ["--seed", "3", *typed.split()]
    assert merged.value("tensor-parallel-size") == "2"


def test_a_default_can_be_negated_or_removed():
    merged = flags.parse({"no-enforce-eager": True, "seed": None}).over(flags.parse("--enforce-eager --seed 3"))
    assert merged.words() == ["--no-enforce-eager"]
    assert not merged.switch("enforce-eager", True)


def test_the_opposite_of_a_switch_replaces_it():
    merged = flags.parse("--disable-prefix-caching").over(flags.parse("--enable-prefix-caching"))
    assert (merged.words(), merged.switch("enable-prefix-caching", True)) == (["--disable-prefix-caching"], False)


def test_a_letter_can_have_its_value_attached():
    assert flags.parse("-qfp8").value("quantization") == "fp8"
    assert len(model_specs.read_line("-n2 -r0", VariableNames()).mistakes) == 2


def test_keys_replace_a_whole_mapping_as_in_vllm():
    assert flags.parse("""-cc.mode 0 -cc '{"backend": "eager"}'""").mapping("compilation-config") == {"mode": 0}


def test_dotted_flags_are_read_as_one_mapping():
    typed = flags.parse("--hf-overrides.text_config.head_dim 64 --hf-overrides.text_config.dtype=half")
    assert typed.mapping("hf-overrides") == {"text_config": {"head_dim": 64, "dtype": "half"}}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("docker run m --seed 1", "not a flag"),
        ("--chat-template 'open", "cannot be split"),
        ('--speculative-config {"method":"mtp"}', "single quotes"),
        ({"max-num-seqs 8": True}, "one flag"),
        (8, "must be a mapping"),
    ],
)
def test_mistakes_are_named(given, said):
    (mistake,) = model_specs.read_line(given, VariableNames()).mistakes
    assert said in mistake


@pytest.mark.parametrize(("typed", "count"), [("4096", 4096), ("4K", 4096), ("4k", 4000), ("1.5m", 1500000)])
def test_numbers_are_read_as_vllm_reads_them(typed, count):
    assert command_line.count("it", typed) == count


@pytest.mark.parametrize(
    ("text", "named"),
    [('{"max-num-seqs":\u00a08}', "no-break space"), ("{\u201cmax-num-seqs\u201d: 8}", "left double quotation mark")],
)
def test_a_character_that_only_looks_like_json_is_named(text, named):
    with pytest.raises(SparkError, match=named):
        flags.parse(text)
