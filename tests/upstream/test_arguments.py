"""What was read from each wheel, and the verdicts that follow from it, against that release's own parser."""

import json
import random
import re
import shlex
import shutil
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.flag_checks import mistakes
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.flags import Flag, Flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab.host import TOOLS, run

TYPES = {
    "int": "int",
    "float": "float",
    "human_readable_int": "size",
    "human_readable_int_or_auto": "size-or-auto",
    "loads": "json",
    "union_dict_and_str": "json-or-text",
    "parse_dataclass": "config",
}
FLAG = re.compile(r"--?[A-Za-z][^\s=]*(=.*)?")
HELP = re.compile("-h|--he?l?p?$|--$")
TAKES = {0: "nothing", None: "one", "?": "one-or-none", "+": "several"}
USUAL = [
    "--max-model-len 32k --max-num-seqs 4 --gpu-memory-utilization 0.7 -tp 2 --enable-prefix-caching",
    "--max_model_len=auto --kv-cache-memory 20G --kv-cache-dtype fp8 --load-format FastSafetensors -O3",
    "--enable-auto-tool-choice --tool-call-parser qwen3_xml --reasoning-parser qwen3 --disable-log-requests",
    """-sc '{"method": "mtp", "num-speculative-tokens": 2, "moe_backend": "triton", "attention_backend": "auto"}'""",
    "--speculative_config.method ngram --speculative_config.prompt_lookup_max 4 --no-async-scheduling -O 2",
    "-cc.mode 0 -cc.cudagraph_mode piecewise -cc.custom_ops+ all --moe-backend FlashInfer-Cutlass -qfp8",
    """--attention-backend TRITON_ATTN --hf-overrides '{"rope_parameters": {"factor": 4}}' --dtype bfloat16""",
    "--cudagraph-capture-sizes 1 2 4 --max-logprobs -1 --limit-mm-per-prompt.image 2 --tokenizer-mode mistral",
    """--kv-events-config '{"hwm": 80k}' --enable-lora --max-lora-rank 64 --lora-modules a=/a b=/b""",
    "--reasoning-parser-plugin mine.py --reasoning-parser mine --quantization None --additional-config.mark -x",
]
VALUES = ["1", "-1", "0.5", "2k", "1.5K", "auto", "None", "", "word", "{}", "{{}}", "[1]", '{"no_such_key": 1}']


def flags_of(words):
    """Grouped as an owner's are, with none of the checks that reading those has."""
    starts = [place for place, word in enumerate(words) if FLAG.fullmatch(word)]
    groups = [words[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    return Flags(tuple(Flag(group[0], tuple(group)) for group in groups))


def each_flag(wheel):
    """Every spelling, every choice, and values of every type."""
    for word in wheel.spellings.keys() - {"--help", "-h", "--config", "--model"}:
        yield from ([word], [word, "1"], [f"{word}=1", "2"], [word[:-1], "1"], [word[:-3]], [f"--no{word[1:]}"])
    for name, option in wheel.options.items():
        if option.takes != "nothing" and name not in ("config", "model"):
            yield from ([f"--{name}", value] for value in VALUES)
        for choice in option.choices.names if option.choices else ():
            yield from ([f"--{name}", each] for each in (choice, choice.upper(), choice.replace("_", "-")))
        for key, choices in option.key_choices.items():
            forms = [form for choice in choices.names for form in (choice, choice.upper(), choice.replace("_", "-"))]
            yield from ([f"--{name}", json.dumps({key: form})] for form in {*forms, "word"})


def mutated(lines, count):
    """Each has one slip of the hand."""
    chance = random.Random(1)
    for _ in range(count):
        words = list(chance.choice(lines))
        place = chance.randrange(1, len(words))
        word = words[place]
        cut = chance.randrange(len(word) or 1)
        slips = [[], [word, word], [word[:cut] + word[cut + 1 :]], [word[: max(cut, 3)]], [word.upper()], [word + "s"]]
        words[place : place + 1] = chance.choice([*slips, [word.replace("{", "{{").replace("}", "}}")]])
        yield words


def command_lines(wheel):
    usual = [shlex.split(line) for line in USUAL]
    lines = [*usual, *mutated(usual, 1000), *sorted(each_flag(wheel))]
    return [words for words in lines if FLAG.fullmatch(words[0]) and not any(map(HELP.match, words))]


def ask(python, lines, folder):
    script, answer = Path(__file__).with_name("real_parser.py"), folder / "answer.json"
    run(python, script, answer, stdin=json.dumps(lines), cwd=folder)
    return json.loads(answer.read_text())


@pytest.fixture(scope="module", params=catalog.locked(), ids=lambda wheel: wheel.version)
def asked(request, tmp_path_factory):
    """A wheel's facts, the command lines, and the answer of that release as it is built for this machine."""
    wheel, folder = request.param, tmp_path_factory.mktemp("parser")
    lines = command_lines(wheel)
    try:
        run(TOOLS / "uv", "venv", folder / "venv")
        run(TOOLS / "uv", "pip", "install", "--python", folder / "venv/bin/python", f"vllm=={wheel.version}")
        return wheel, lines, ask(folder / "venv/bin/python", lines, folder)
    finally:
        shutil.rmtree(folder)


def test_each_flag_is_as_the_parser_has_it(asked):
    wheel, _, answer = asked
    real = {wheel.spellings.get(action["spellings"][0]): action for action in answer["actions"]}
    assert real.keys() == wheel.options.keys()
    for name, option in wheel.options.items():
        action = real[name]
        assert sorted(word for word, flag in wheel.spellings.items() if flag == name) == action["spellings"]
        kind = "json-or-text" if name == "lora-modules" else TYPES.get(action["type"], "text")
        assert (name, option.takes, option.type) == (name, TAKES[action["nargs"]], kind)
        assert (name, option.optional, option.keys) == (name, action["optional"], action["keys"])
        if action["choices"] and name != "mm-processor-device":  # whose choices depend on the machine
            assert (name, option.choices and option.choices.names) == (name, action["choices"])


def test_the_variables_are_those_that_it_reads(asked):
    wheel, _, answer = asked
    assert wheel.variables == answer["variables"]


def test_nothing_that_it_takes_is_a_mistake_and_most_that_it_refuses_is(asked):
    wheel, lines, answer = asked
    assert answer["refusals"][: len(USUAL)] == [""] * len(USUAL)
    verdicts = [
        (words, bool(mistakes(flags_of(words), wheel)), refusal)
        for words, refusal in zip(lines, answer["refusals"], strict=True)
    ]
    assert [words for words, found, refusal in verdicts if found and not refusal] == []
    refused = [found for _, found, refusal in verdicts if refusal]
    print(f"{len(lines)} command lines. vLLM refuses {len(refused)}, and {sum(refused)} of those have a mistake.")
    assert sum(refused) > 0.95 * len(refused)
