"""The templates here are cut down to the shapes by which the real ones differ."""

import json
import re
from dataclasses import fields, replace

import lock_release
import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import contents
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Tokenizer
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.manifest import FileEntry
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.models import ModelPlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import ReleasePlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import command_line, families, remote_code
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, data
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.families import (
    GENERATION_PROMPT,
    THINK_TOKENS,
    Family,
    Mark,
    ModelType,
    Preset,
    Speeds,
    Speedup,
    all_families,
    all_marks,
    with_parsers,
)
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.releases import REASONING, TOOLS

ENTRIES = with_parsers()
LOCKED = [wheel.version for wheel in catalog.locked()]

LISTS = "{% for tool in tools %}{{ tool | tojson }}{% endfor %}"
JSON_CALL = LISTS + r'{{ "<tool_call>\n{\"name\": " + call.name }}'
XML_CALL = LISTS + r"{{ '<tool_call>\n<function=' + call.name }}"
OLD_THOUGHTS = "{{ content.split('</think>')[0].split('<think>')[-1] }}"
DEEPSEEK = "<\uff5ctool\u2581calls\u2581begin\uff5c>"
LLAMA = LISTS + """{{ 'Respond in the format {"name": function name, "parameters": its arguments}' }}"""
SWITCH = "{% if enable_thinking is false %}<think></think>{% endif %}"
ON_REQUEST = "{% if enable_thinking is true %}<think>{% else %}<think></think>{% endif %}"
UNCLOSED = "{% if enable_thinking %}<think>{% endif %}"


def turn(body="", prompt="", start="<|im_start|>"):
    return body + "{% if add_generation_prompt %}" + start + "assistant\n" + prompt + "{% endif %}"


def model(architecture, template=None, *, tokens=(), name="acme/Tuned", tokenizer=None, more=(), **config):
    """As the leader describes it. With no template and no `tokenizer`, it has only a config.json."""
    files = {"config.json": {"architectures": [architecture], **config}, "model.safetensors": {}, **dict(more)}
    if template is not None or tokenizer is not None:
        added = {str(number): {"content": token} for number, token in enumerate(tokens)}
        files["tokenizer_config.json"] = {"chat_template": template, "added_tokens_decoder": added, **(tokenizer or {})}
    found = contents.describe(
        name, {file: FileEntry(file, 1) for file in files}, lambda f: json.dumps(files[f]).encode()
    )
    kept = {key: found[key] for key in ("config", "has_chat_template", "tokenizer")}
    return ModelPlan(name, [name], "/m", weight_bytes=1, **kept)


def planned(served, version=LOCKED[0], **variables):
    (spec,) = parse({"spark_model": "a/b", **variables}).cluster.models
    owner = command_line.from_owner(spec)
    config = command_line.config_of(served, owner)
    given = command_line.with_defaults(owner, ReleasePlan("r", "/r", "/r/venv", version), served, config)
    found = [
        *families.findings("Tuned", families.of(served, config, owner, version), given, version),
        *remote_code.findings(served, config, given, spec.release, version),
    ]
    return given, {finding.id: finding for finding in found}


def pair(served, version=LOCKED[0], **variables):
    given, _ = planned(served, version, **variables)
    assert given.switch(families.AUTO_CHOICE) == bool(given.value(TOOLS))
    return given.value(TOOLS), given.value(REASONING)


def test_each_entry_is_whole_and_has_a_name_of_its_own():
    written = data.load("families")["families"]
    assert len({family.name for family in all_families()}) == len(written)
    assert {key for item in written for key in item} == {each.name for each in fields(Family)}
    used = {mark for entry in ENTRIES for mark in (*entry.marks, *entry.tools_if, *entry.reasoning_if)}
    defined = [name for item in (data.load("families"), *written) for name in item.get("patterns", {})]
    assert sorted(used | {GENERATION_PROMPT}) == sorted([*defined, THINK_TOKENS, "tekken"])
    assert all(entry.marks for entry in ENTRIES if not entry.architectures)


def test_a_model_type_is_in_one_entry_and_its_facts_have_their_types():
    types = [item for family in all_families() for item in family.model_types.items()]
    assert len(dict(types)) == len(types)
    assert all(codec.decode(ModelType, codec.encode(facts)) == facts for _, facts in types)


@pytest.mark.parametrize("kind", [Family, Mark, ModelType, Preset, Speeds, Speedup])
def test_the_head_of_the_file_explains_each_field(kind):
    head = (data.FOLDER / "families.yml").read_text().partition("\nfamilies:")[0]
    assert {each.name for each in fields(kind)} <= set(re.findall(r"\w+", head))


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_locked_release_has_the_architectures_and_with_them_the_parsers(entry, whole_catalog):
    for architecture in entry.architectures or ["LlamaForCausalLM"]:
        loading = [wheel for wheel in catalog.locked() if architecture in wheel.architectures]
        assert loading, architecture
        for wheel in loading:
            assert set(entry.flags) <= set(wheel.flags)
            for flag in (TOOLS, REASONING):
                assert not entry.parsers(flag) or set(entry.parsers(flag)) & set(wheel.choices[flag]), wheel.version


@pytest.mark.parametrize("flag", [TOOLS, REASONING])
def test_each_parser_of_a_locked_release_has_a_family_or_a_reason(flag):
    assert [name for wheel in catalog.locked() for name in lock_release.unclaimed(wheel, flag)] == []
    later = replace(catalog.default(), choices={flag: ["qwen4", "hf", "brand_new"]})
    assert lock_release.unclaimed(later, flag) == ["brand_new"]


@pytest.mark.parametrize("flag", [TOOLS, REASONING])
def test_each_parser_that_is_named_is_a_locked_releases_and_is_named_once(flag, whole_catalog):
    used, unused = (
        {name for entry in ENTRIES for name in entry.parsers(flag)},
        set(data.load("parsers")["unused"][flag]),
    )
    assert used | unused <= {name for wheel in catalog.locked() for name in wheel.choices[flag]}
    assert not used & unused


@pytest.mark.parametrize("token", [mark.token for mark in all_marks().values() if mark.token])
def test_a_token_that_a_mark_needs_reaches_the_controller(token):
    assert model("LlamaForCausalLM", "", tokens=[token, "<unused7>"]).tokenizer.added_tokens == [token]


def test_an_older_record_with_marks_and_no_template_keeps_its_parsers():
    older = codec.decode(Tokenizer, {"marks": ["generation-prompt", "kimi-calls", "think"], "remote_class": ""})
    assert pair(replace(model("DeepseekV3ForCausalLM", turn()), tokenizer=older)) == ("kimi_k2", "kimi_k2")


def test_no_entry_is_hidden_by_an_earlier_one():
    for number, entry in enumerate(ENTRIES):
        for architecture in entry.architectures:
            rivals = [each for each in ENTRIES[:number] if architecture in (each.architectures or [architecture])]
            assert [each.name for each in rivals if set(each.marks) <= set(entry.marks)] == [], entry.name


@pytest.mark.parametrize(
    ("architecture", "template", "tools", "reasoning"),
    [
        ("Qwen2ForCausalLM", turn(JSON_CALL), "hermes", None),
        ("Qwen2ForCausalLM", turn(), None, None),
        ("Qwen2ForCausalLM", turn(DEEPSEEK + "```json" + OLD_THOUGHTS, "<think>", ""), None, "deepseek_r1"),
        ("Qwen3ForCausalLM", turn(JSON_CALL + OLD_THOUGHTS, SWITCH), "hermes", "qwen3"),
        ("Qwen3MoeForCausalLM", turn(JSON_CALL + OLD_THOUGHTS, "<think>"), "hermes", "qwen3"),
        # Instruct-2507 knows of thoughts in earlier turns, and has none itself.
        ("Qwen3MoeForCausalLM", turn(JSON_CALL + OLD_THOUGHTS), "hermes", None),
        ("Qwen3MoeForCausalLM", turn(JSON_CALL, "{# <think> #}"), "hermes", None),
        ("Qwen3ForCausalLM", turn(JSON_CALL + OLD_THOUGHTS, UNCLOSED), "hermes", None),
        ("Qwen3MoeForCausalLM", turn(XML_CALL), "qwen3_coder", None),
        ("Qwen3_5MoeForConditionalGeneration", turn(XML_CALL, SWITCH), "qwen3_coder", "qwen3"),
        ("Qwen3_5MoeForConditionalGeneration", turn(JSON_CALL), "hermes", None),
        ("Qwen3_5MoeForConditionalGeneration", turn(), None, None),
        ("Qwen3_5MoeForConditionalGeneration", "{{ messages }}", "qwen3_coder", "qwen3"),
        ("LlamaForCausalLM", turn(LLAMA, start=""), "llama3_json", None),
        ("LlamaForCausalLM", turn(), None, None),
        ("LlamaForCausalLM", [{"name": "default", "template": turn()}, {"name": "tool_use", "template": JSON_CALL}],
         "hermes", None),
        ("DeepseekV3ForCausalLM", turn(LISTS + DEEPSEEK + "```json", start=""), "deepseek_v3", None),
        ("DeepseekV3ForCausalLM", turn(DEEPSEEK + "```json" + OLD_THOUGHTS, start=""), None, "deepseek_r1"),
        ("DeepseekV3ForCausalLM", turn(LISTS + DEEPSEEK, SWITCH, ""), "deepseek_v31", "deepseek_v3"),
        ("DeepseekV3ForCausalLM", turn("<|tool_calls_section_begin|>"), "kimi_k2", None),
        ("DeepseekV3ForCausalLM", turn("<|tool_calls_section_begin|>" + OLD_THOUGHTS), "kimi_k2", "kimi_k2"),
        ("Glm4MoeForCausalLM", turn("<tool_call>{function-name}\n<arg_key>", SWITCH), "glm45", "glm45"),
        ("Glm4MoeForCausalLM", turn("<tool_call>{function-name}<arg_key>", SWITCH), "glm47", "glm45"),
        ("MistralForCausalLM", "[INST][TOOL_CALLS]", "mistral", None),
        ("MistralForCausalLM", "[INST]", None, None),
        ("NemotronHForCausalLM", turn(LISTS + "<TOOLCALL>", SWITCH, ""), None, None),
        ("NewForCausalLM", turn(XML_CALL), "qwen3_coder", None),
    ],
)  # fmt: skip
def test_the_template_tells_the_formats_of_one_architecture_apart(architecture, template, tools, reasoning):
    assert pair(model(architecture, template)) == (tools, reasoning)


@pytest.mark.parametrize(
    ("architecture", "tools", "reasoning"),
    [
        ("Qwen3_5MoeForConditionalGeneration", "qwen3_coder", "qwen3"),
        ("Gemma4ForConditionalGeneration", "gemma4", "gemma4"),
        ("MiniMaxM2ForCausalLM", "minimax_m2", "minimax_m2"),
        ("Step3p5ForCausalLM", "step3p5", "step3p5"),
        ("NemotronHForCausalLM", "qwen3_coder", "nemotron_v3"),
        ("Qwen3ForCausalLM", "hermes", None),
        ("LlamaForCausalLM", None, None),
        ("DeepseekV3ForCausalLM", None, None),
        ("GPT2LMHeadModel", None, None),
    ],
)
def test_a_config_alone_gives_the_usual_format(architecture, tools, reasoning):
    assert pair(model(architecture)) == (tools, reasoning)


def test_a_model_type_can_tell_too():
    assert pair(model("DeepseekV3ForCausalLM", model_type="kimi_k2")) == ("kimi_k2", None)


def test_a_parser_needs_its_tokens():
    thinker, tokens = turn(JSON_CALL, "<think>"), ("<think>", "</think>")
    assert pair(model("Qwen2ForCausalLM", thinker, tokens=tokens)) == ("hermes", "deepseek_r1")
    assert pair(model("Qwen2ForCausalLM", thinker, tokens=["<tool_call>"])) == ("hermes", None)
    assert pair(model("Qwen2ForCausalLM", turn(JSON_CALL, SWITCH), tokens=tokens)) == ("hermes", "qwen3")
    assert pair(model("LlamaForCausalLM", turn(LLAMA), tokens=["<|python_tag|>"])) == ("llama3_json", None)
    assert pair(model("LlamaForCausalLM", turn(LLAMA), tokens=["<|eot_id|>"])) == (None, None)


def test_a_base_model_gets_none_unless_somebody_writes_its_prompt():
    base = model("Gemma4ForConditionalGeneration", tokenizer={})
    assert pair(base) == (None, None)
    assert pair(base, vllm_serve_args="--chat-template /t.jinja") == ("gemma4", "gemma4")
    assert pair(model("DeepseekV4ForCausalLM", tokenizer={})) == ("deepseek_v4", "deepseek_v4")
    assert pair(model("", more={"tekken.json": {}})) == ("mistral", None)


def test_an_owners_template_can_show_the_tools_that_the_models_does_not():
    served = model("DeepseekV3ForCausalLM", turn(DEEPSEEK, SWITCH, ""))
    assert pair(served) == (None, "deepseek_v3")
    assert pair(served, vllm_serve_args="--chat-template /t.jinja") == ("deepseek_v31", "deepseek_v3")


@pytest.mark.parametrize(
    "args",
    [
        "--runner pooling",
        "--convert embed",
        """--hf-overrides '{"architectures": ["Qwen3ForSequenceClassification"]}'""",
        """--hf-overrides '{"architectures": ["WhisperForConditionalGeneration"]}'""",
        "--skip-tokenizer-init",
    ],
)
def test_a_model_that_does_not_chat_gets_none(args):
    assert pair(model("Qwen3ForCausalLM", turn(JSON_CALL, SWITCH)), vllm_serve_args=args) == (None, None)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"tool-call-parser": "qwen3_xml"}, ("qwen3_xml", "qwen3")),
        ({"tool_call_parser": None}, (None, "qwen3")),
        ({"reasoning-parser": None}, ("qwen3_coder", None)),
        ({"tool-call-parser": "hf"}, ("hf", None)),
        ({"reasoning-parser": "hf"}, (None, "hf")),
        ({"structured-outputs-config": {"reasoning_parser": "deepseek_r1"}}, ("qwen3_coder", None)),
    ],
)
def test_the_owner_replaces_or_removes_a_parser(args, expected):
    assert pair(model("Qwen3_5ForCausalLM"), vllm_serve_args=args) == expected


def test_the_switch_without_a_parser_is_refused():
    served, switch = model("Qwen3_5ForCausalLM"), {"enable-auto-tool-choice": True}
    assert planned(served, vllm_serve_args=switch)[1] == {}
    _, found = planned(served, vllm_serve_args={**switch, "tool-call-parser": None})
    assert found["flag-refused"].severity == "error"
    given, found = planned(served, vllm_serve_args={"enable-auto-tool-choice": False})
    assert (given.switch(families.AUTO_CHOICE), found) == (False, {})


@pytest.mark.parametrize(
    ("served", "version", "expected"),
    [
        (model("NemotronHForCausalLM"), "0.16.0", ("qwen3_coder", None)),
        (model("NemotronHForCausalLM"), "0.17.1", ("qwen3_coder", None)),
        (model("NemotronHForCausalLM"), "0.19.0", ("qwen3_coder", "nemotron_v3")),
        (model("NemotronHForCausalLM"), "0.11.0", (None, None)),
        (model("NemotronHForCausalLM"), "", ("qwen3_coder", "nemotron_v3")),
        (model("GraniteMoeHybridForCausalLM"), "0.16.0", ("hermes", None)),
        (model("GraniteMoeHybridForCausalLM"), "0.32.0", ("granite4", None)),
        (model("GraniteForCausalLM", turn(XML_CALL)), "0.33.0", ("qwen3_coder", None)),
        (model("GraniteForCausalLM", turn(XML_CALL)), "0.36.1", ("granite_toolcall_parser", None)),
        (model("Qwen3_5ForCausalLM", turn(XML_CALL, ON_REQUEST)), "0.32.0", ("qwen3_coder", None)),
        (model("Qwen3_5ForCausalLM", turn(XML_CALL, ON_REQUEST)), "0.33.0", ("qwen3_coder", "qwen3")),
    ],
)
def test_a_release_gets_only_the_parsers_that_it_has(served, version, expected):
    assert pair(served, version) == expected


def test_a_parser_that_is_left_out_is_named_until_the_owner_decides():
    note = planned(model("NemotronHForCausalLM"), "0.16.0")[1]["parser-unavailable"]
    assert (note.severity, "--reasoning-parser nemotron_v3" in note.evidence) == ("info", True)
    command = model("Cohere2MoeForCausalLM")
    assert pair(command) == (None, None)
    fix = planned(command)[1]["parser-unavailable"].fix
    assert "cohere-melody to vllm_build_packages" in fix
    assert planned(command, vllm_serve_args=fix.split("`")[1])[1] == {}
    assert not any("cohere-melody" in catalog.lock(version) for version in LOCKED)


QWEN = "--max-model-len 262144 --reasoning-parser qwen3 --enable-auto-tool-choice --tool-call-parser qwen3_coder"
FIRST_PRESETS = {
    "Qwen/Qwen3.5-122B-A10B-FP8": QWEN,
    "acme/qwen3.5-35b-a3b-awq": QWEN,
    "Qwen/Qwen3-VL-32B-Thinking-FP8": "--max-model-len 262144 --reasoning-parser qwen3",
    "Qwen/Qwen3-VL-4B-Instruct": "--max-model-len 262144",
    "Qwen/Qwen3-4B-Instruct-2507": "--max-model-len 262144",
    "Qwen/Qwen2.5-7B-Instruct": "--max-model-len 32768",
    "Qwen/Qwen2.5-7B-Instruct-AWQ": "--max-model-len 32768",
    "Qwen/Qwen2.5-7B-Instruct-GPTQ-Int4": "--max-model-len 32768",
    "google/gemma-4-31B-it": (
        "--max-num-batched-tokens 4096 --reasoning-parser gemma4 --enable-auto-tool-choice --tool-call-parser gemma4"
    ),
    "moonshotai/Kimi-Dev-72B": "0.9 --max-model-len 32768 --kv-cache-dtype fp8",
    "openai/gpt-oss-120b": "--max-model-len 131072 --enable-auto-tool-choice --tool-call-parser openai",
    "openai/gpt-oss-20b": "--max-model-len 131072 --enable-auto-tool-choice --tool-call-parser openai",
}


@pytest.mark.parametrize("name", FIRST_PRESETS)
@pytest.mark.parametrize("version", ["0.11.0", "0.19.0", "0.32.0", *LOCKED, ""])
def test_a_preset_keeps_its_flags_in_their_order_whatever_the_files_say(name, version):
    gained = " --enable-auto-tool-choice --tool-call-parser hermes" if "Thinking" in name else ""
    utilization = "--gpu-memory-utilization" if "Kimi" in name else "--gpu-memory-utilization 0.8"
    for served in (model("Other", name=name), model("Other", turn(), name=name), model("", tokenizer={}, name=name)):
        assert " ".join(planned(served, version)[0].words()) == f"{utilization} {FIRST_PRESETS[name]}{gained}"


CODE = {"AutoConfig": "configuration.Own", "AutoModelForCausalLM": "modeling.Own"}
OWN_TOKENIZER = {"tokenizer_class": "OwnTokenizer", "auto_map": {"AutoTokenizer": ["tokenization.Own", None]}}
NEW_TYPE = model("LlamaForCausalLM", model_type="acme", auto_map=CODE)
NEW_TOKENIZER = model("LagunaForCausalLM", model_type="laguna", tokenizer=OWN_TOKENIZER)


@pytest.mark.parametrize("version", LOCKED)
@pytest.mark.parametrize(("served", "part"), [(NEW_TYPE, "model type acme"), (NEW_TOKENIZER, "tokenizer OwnTokenizer")])
def test_remote_code_is_asked_for_where_vllm_would_refuse(served, part, version):
    refusal = planned(served, version)[1]["remote-code-needed"]
    assert (refusal.severity, part in refusal.evidence) == ("error", True)
    assert "spark_trust_remote_code=true" in refusal.fix
    assert planned(served, version, spark_trust_remote_code=True)[1] == {}
    assert planned(served, version, vllm_serve_args="--trust-remote-code")[1] == {}


@pytest.mark.parametrize(
    ("served", "variables"),
    [
        (model("MiniMaxM2ForCausalLM", model_type="minimax_m2", auto_map=CODE), {}),
        (model("NemotronHForCausalLM", model_type="nemotron_h", auto_map=CODE), {}),
        (model("DeepseekV3ForCausalLM", model_type="kimi_k2", auto_map=CODE), {}),  # known to vLLM alone
        (model("LongcatFlashForCausalLM", auto_map=CODE), {}),
        (model("LlamaForCausalLM", model_type="acme"), {}),
        (model("LlamaForCausalLM", model_type="acme", auto_map={"AutoModel": "modeling.Own"}), {}),
        (model("LlamaForCausalLM", model_type=["acme"], auto_map=7), {}),
        (model("Qwen3ForCausalLM", model_type="qwen3", tokenizer=OWN_TOKENIZER), {}),
        (model("", model_type="laguna", tokenizer={**OWN_TOKENIZER, "tokenizer_class": "LlamaTokenizerFast"}), {}),
        (NEW_TOKENIZER, {"vllm_serve_args": "--tokenizer /other"}),
        (NEW_TYPE, {"vllm_serve_args": {"hf-overrides": {"model_type": "kimi_k2"}}}),
        (NEW_TYPE, {"vllm_build_ref": "main"}),
        (NEW_TYPE, {"vllm_build_overrides": ["transformers==6.0.0"]}),
        (NEW_TYPE, {"vllm_build_packages": ["acme-plugin"]}),
        (NEW_TYPE, {"version": "0.34.0"}),
    ],
)
def test_remote_code_is_not_asked_for_where_that_is_in_doubt(served, variables):
    assert planned(served, **variables)[1] == {}


def test_each_lock_has_its_facts_on_remote_code(whole_catalog):
    assert list(remote_code.known()) == [wheel.version for wheel in catalog.locked()], "Run tools/remote_code_facts.py."
