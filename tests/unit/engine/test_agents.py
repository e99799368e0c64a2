"""What the plan does for long prompts, shared prefixes and the clients beside them."""

import re

import jinja2
import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Tokenizer
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Slots, with_safer
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from lab import goal

GOAL, ONE, MIB = "qwen3.5-122b", (121.7,), 1 << 20
RELEASE = {"flags": {"attention-backend": "triton_attn"}}
RETENTION, THRESHOLD = "prefix-cache-retention-interval", "long-prefill-token-threshold"
STRICT = """\
{%- macro render_content(content, counts) %}{{ content }}{% endmacro %}
{%- if messages[0].role == "system" %}<|im_start|>system
{{ messages[0].content }}<|im_end|>
{% endif %}
{%- for message in messages %}
    {%- set content = render_content(message.content, true)|trim %}
    {%- if message.role != "system" %}<|im_start|>{{ message.role }}
{{ content }}<|im_end|>
{% elif not loop.first %}
        {{- raise_exception('System message must be at the beginning.') }}
    {%- endif %}
{%- endfor %}"""


def value(plan, flag):
    return flags.parse(plan.arguments[1:]).value(flag)


def row(plan, name):
    return next((line for line in plan.table if line.startswith(name)), "")


@pytest.mark.parametrize(
    ("model", "settings", "backend", "said"),
    [
        (GOAL, {}, "flashinfer", ""),
        (GOAL, {"spark_kv_cache_dtype": "fp8"}, "flashinfer", ""),
        ("qwen2.5-7b", {"memory": ONE}, "flashinfer", ""),
        (GOAL, {"release": {**RELEASE, "vllm_version": "0.33.0"}}, "flashinfer", ""),
        (GOAL, {"release": {**RELEASE, "vllm_version": "0.19.0"}}, "triton_attn", ""),
        (GOAL, {"vllm_serve_args": "--attention-backend triton_attn"}, "triton_attn", ""),
        (GOAL, {"spark_max_model_len": 8192}, "triton_attn", ""),
        (GOAL, {"spark_gpu_memory_utilization": 0.91}, "triton_attn", "lacks the memory to compile"),
        ("qwen2.5-7b", {"vllm_serve_args": "--dtype float32"}, "triton_attn", ""),
        ("gpt-oss-120b", {}, "triton_attn", "--tags tune"),
        ("gemma-4", {}, "triton_attn", ""),
        ("qwen3-embedding", {"memory": ONE}, "triton_attn", ""),
        ("deepseek-v2-lite", {}, None, ""),
    ],
)
def test_flashinfer_is_taken_where_it_suits(planned, model, settings, backend, said):
    plan, _ = planned(model, **{"release": RELEASE, **settings})
    assert (value(plan, "attention-backend"), bool(row(plan, "Prompts"))) == (backend, bool(said))
    assert said in row(plan, "Prompts")
    assert plan.env["VLLM_HAS_FLASHINFER_CUBIN"] == "1"


def test_its_workspace_is_counted_and_never_costs_the_context(planned):
    def plan(share, **more):
        return planned("qwen2.5-7b", ONE, RELEASE, spark_gpu_memory_utilization=share, **more)[0]

    triton = {"vllm_serve_args": "--attention-backend triton_attn"}
    assert plan(0.8, **triton).nodes[0].room - plan(0.8).nodes[0].room == 2 * 394 * MIB
    least = next(step / 1000 for step in range(150, 800) if plan(step / 1000, **triton).verdict == "fits")
    assert (plan(least).verdict, value(plan(least), "attention-backend")) == ("fits", "triton_attn")
    assert "the context needs the memory" in row(plan(least), "Prompts")


def test_in_a_share_of_a_node_the_cache_gives_way_to_the_workspace():
    def deployment(**more):
        models = {name: {"model": goal.MODELS["qwen2.5-7b"]["id"], "hosts": ["spark-01"], **more} for name in "ab"}
        plan = goal.plan(goal.sparks(goal.CROSSED, "qwen2.5-7b"), spark_model="", spark_models=models)
        engine = plan["deployments"]["a"]["engine"]
        line = flags.parse(engine["arguments"][1:])
        return line.value("attention-backend"), int(line.value("kv-cache-memory-bytes")), engine["needed_bytes"]

    (backend, cache, share), (_, whole_cache, same) = deployment(), deployment(args="--attention-backend triton_attn")
    assert (backend, share, (whole_cache - cache) / MIB) == ("flashinfer", same, 1.25 * 2 * 394)


def test_the_safer_choice_is_triton():
    setup = goal.ranks(goal.plan(goal.sparks()))[0].setup
    line = flags.parse(with_safer(setup.arguments, setup.safer_choices, ["triton-attention"])[1:])
    assert [flag.value for flag in line.flags if flag.name == "attention-backend"] == ["triton_attn"]


@pytest.mark.parametrize(
    ("model", "settings", "interval"),
    [
        (GOAL, {}, "None"),
        (GOAL, {"vllm_serve_args": f"--{RETENTION} 0"}, "0"),
        (GOAL, {"vllm_serve_args": "--no-enable-prefix-caching"}, None),
        (GOAL, {"release": {"vllm_version": "0.19.0"}}, None),
        ("gpt-oss-120b", {}, "2048"),
        ("gpt-oss-120b", {"vllm_serve_args": "--disable-hybrid-kv-cache-manager"}, None),
        ("gpt-oss-120b", {"vllm_serve_args": "--kv-offloading-size 4"}, None),
        ("gemma-4", {"spark_max_model_len": 65536}, "8192"),
        ("qwen2.5-7b", {}, None),  # vLLM refuses an interval for it
    ],
)
def test_states_and_windows_keep_checkpoints(planned, model, settings, interval):
    assert value(planned(model, **settings)[0], RETENTION) == interval


def test_the_plan_tells_what_checkpoints_cost_and_leaves_them_where_one_prompt_would_not_stay(planned):
    plan, _ = planned(GOAL)
    interval, held, plain = map(int, re.findall(r"\d+", row(plan, "Prefixes")))
    # A step of three blocks takes three of attention, and one for each of the three groups of states.
    assert (interval, held) == (3 * 2112, pytest.approx(plan.nodes[0].room / (13 * 1024) / 2, rel=0.01))
    assert plain == pytest.approx(2 * held, rel=0.03)
    tight, _ = planned(GOAL, vllm_serve_args="--kv-cache-memory-bytes 4G")
    assert (tight.verdict, value(tight, RETENTION), "third use" in row(tight, "Prefixes")) == ("fits", None, True)


@pytest.mark.parametrize(
    ("model", "settings", "tokens"),
    [
        (GOAL, {}, "1056"),  # half of its block
        (GOAL, {"vllm_serve_args": f"--{THRESHOLD} 0"}, "0"),
        (GOAL, {"release": {"vllm_version": "0.19.0"}}, None),  # which would slow a lone prompt too
        ("qwen2.5-7b", {}, "1024"),
        ("qwen2.5-7b", {"vllm_serve_args": "--max-num-batched-tokens 1024"}, "512"),
        ("qwen2.5-7b", {"spark_max_model_len": 1000}, None),  # vLLM refuses one above the context
        ("qwen2.5-7b", {"vllm_serve_args": "--no-enable-chunked-prefill"}, None),
        ("gemma-4", {}, "2496"),  # or a video would wait until it is alone
        ("qwen3-embedding", {"memory": ONE}, None),
    ],
)
def test_a_long_prompt_leaves_room_for_others(planned, model, settings, tokens):
    assert value(planned(model, **settings)[0], THRESHOLD) == tokens


def test_a_later_system_message_stays_where_it_is_and_nothing_else_changes(planned):
    def rendered(template, *roles):
        return jinja2.Template(template).render(messages=[{"role": role, "content": role[0]} for role in roles])

    plan, _ = planned(GOAL, model={"tokenizer": Tokenizer(strict_template=STRICT)})
    amended, start = plan.files[value(plan, "chat-template")], ("system", "user", "assistant")
    assert rendered(amended, *start) == rendered(STRICT, *start)
    assert rendered(amended, *start, "system") == f"{rendered(STRICT, *start)}<|im_start|>system\ns<|im_end|>\n"


@pytest.mark.parametrize(
    ("template", "args"),
    [
        (STRICT, {"chat-template": None}),
        (STRICT, {"tokenizer": "/other"}),
        (STRICT.replace("set content", "set text"), {}),
        (STRICT * 2, {}),
        (STRICT.replace("<|im_start|>", "<|turn|>"), {}),
    ],
)
def test_an_unknown_template_and_the_owners_choice_are_left_alone(planned, template, args):
    plan, _ = planned(GOAL, model={"tokenizer": Tokenizer(strict_template=template)}, vllm_serve_args=args)
    assert (value(plan, "chat-template"), plan.files) == (None, {})


def test_the_amended_template_is_not_taken_for_a_recipes():
    nodes = goal.sparks()
    for node in nodes.values():
        next(iter(node["models"]["models"].values()))["tokenizer"] = {"strict_template": STRICT}
    planned = goal.plan(nodes)
    setup = goal.ranks(planned)[0].setup
    assert (len(setup.files), planned["findings"]) == (1, [])
    assert not deployment_facts.summary(setup, Slots(setup.id)).names_chat_template
