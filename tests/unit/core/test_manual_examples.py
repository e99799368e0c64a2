"""docs/examples.md shows the files in examples/, and what it says of each is what the planner does."""

import json
import re
from functools import cache
from pathlib import Path

import jinja2
import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import Access
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import SetupSummary
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import flags
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.inventory import hosts, misspelt
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.keys import named_keys
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning import TunePlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import data
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import clients, prompts
from lab import ROOT, goal, tuning
from lab.host import TOOLS, run

PAGE = (ROOT / "docs/examples.md").read_text()
SHOWN = dict(re.findall(r"^\[`(examples/\S+)`\].*:\n\n```\w+\n((?s:.*?))```", PAGE, re.MULTILINE))


class Example:
    """A section of the page, with the inventory that its commands name."""

    def __init__(self, heading, *models):
        self.text = " ".join(PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0].split())
        (inventory,) = set(re.findall(r"-i (examples/\S+)", self.text))
        assert inventory in SHOWN
        self.folder, self.nodes = (ROOT / inventory).parent, goal.sparks(goal.CROSSED, *models)
        hosts, self.variables = _read(inventory)
        assert hosts == list(self.nodes)

    def plan(self, selected=("plan", *goal.ROLES), **changes):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            plan = goal.plan(self.nodes, selected, **{"spark_model": "", **self.variables, **changes})
        assert [one for one in plan["findings"] if one["severity"] != "info"] == []
        return plan

    def says(self, words):
        return " ".join(words.split()) in self.text


@cache
def _read(inventory):
    listing = json.loads(run(TOOLS / "ansible-inventory", "-i", inventory, "--list", cwd=ROOT).stdout)
    groups = {name: group.get("hosts", []) for name, group in listing.items()}
    variables = listing["_meta"]["hostvars"][groups["leader"][0]]
    assert misspelt(variables) == []
    return hosts(groups), variables


def targets(plan):
    return {name: codec.decode(SetupSummary, one) for name, one in plan["rollouts"]["vllm_serve"]["targets"].items()}


def value(plan, flag, name="default"):
    return flags.from_words(goal.ranks(plan, name)[0].setup.arguments[1:], "owner").value(flag)


def test_the_page_shows_every_file_as_it_is():
    assert {name: (ROOT / name).read_text() for name in SHOWN} == SHOWN
    tracked = (path for path in ROOT.glob("examples/*/*") if path.suffix in (".ini", ".yml", ".yaml", ".jinja"))
    assert {str(path.relative_to(ROOT)) for path in tracked} == set(SHOWN)


def test_chat_with_embeddings():
    example = Example("Chat with embeddings", "qwen3.5-122b", "qwen3-embedding")
    plan = example.plan()
    chat, embed = served = list(targets(plan).values())
    assert (chat.hosts, chat.task.value, embed.task.value) == (list(example.nodes), "generate", "embed")
    assert example.says(f"a context of {chat.max_model_len} tokens, and puts `embed` on {', '.join(embed.hosts)}.")
    assert example.says(f'"model": "{embed.names[0]}"')
    (shares,) = re.findall(r"spark-01 .*: chat ([\d.]+) \+ embed ([\d.]+)", "\n".join(plan["table"]))
    assert example.says("`chat` gets about {:.0f} GiB and `embed` about {:.0f} GiB".format(*map(float, shares)))
    (model,) = re.findall(r"OPENAI_MODEL=(.*)", clients.env_text("http://spark-01/v1", "key", served, {}))
    assert example.says(f"`OPENAI_MODEL` is `{model}`")

    assert value(plan, "speculative-config", "chat") is None
    added, entries = yaml.safe_load(re.findall(r"`(speculation: .*?)`", example.text)[0]), example.variables
    faster = example.plan(spark_models={**entries["spark_models"], "chat": entries["spark_models"]["chat"] | added})
    assert json.loads(value(faster, "speculative-config", "chat")).items() >= added["speculation"].items()


def test_a_recipe():
    example = Example("A recipe", "qwen2.5-7b")
    plan = example.plan()
    (note,) = plan["findings"]
    assert example.says(f"`{note['id']}` says what became of the recipe: ```text {note['evidence']} ```")
    served, port = targets(plan)["default"], plan["rollouts"]["vllm_serve"]["gateway"]["final"]["port"]
    assert example.says(
        f"runs on {', '.join(served.hosts)} alone, with a context of {served.max_model_len} tokens, "
        f"and answers on port {port}."
    )
    template = SHOWN["examples/recipe/brief.jinja"]
    assert goal.ranks(plan)[0].setup.files == {value(plan, "chat-template"): template}
    asked = {"messages": [{"role": "user", "content": "Hello!"}], "add_generation_prompt": True}
    prompt = jinja2.Template(template, trim_blocks=True, lstrip_blocks=True).render(asked)
    assert prompt.endswith("<|im_end|>\n<|im_start|>user\nHello!<|im_end|>\n<|im_start|>assistant\n")


def test_keys_and_tls():
    example = Example("Keys and TLS", "qwen3.5-122b")
    names = parse(example.variables).cluster.vllm_serve_keys
    assert example.says(", ".join(f"`{clients.file_of(Path('sparks.env'), name)}`" for name in names))
    tuning.serve(example.nodes, example.plan(vllm_serve_keys=[], vllm_serve_tls="off", vllm_serve_allowed_origins=[]))

    rollout = example.plan()["rollouts"]["vllm_serve"]
    gateway = rollout["gateway"]["final"]
    assert (gateway["has_tls"], gateway["require_key"], rollout["steps"]) == (True, True, [])
    assert gateway["allowed_origins"] == example.variables["vllm_serve_allowed_origins"]

    (revoked,) = re.findall(r"remove `(\w+)` from the list", example.text)
    keys, kept = named_keys(Access(), names, lambda _: ""), [name for name in names if name != revoked]
    assert example.plan(vllm_serve_keys=kept)["rollouts"]["vllm_serve"]["steps"] == []
    assert named_keys(Access(keys), kept, lambda _: "") == {name: keys[name] for name in kept} != keys


def test_tuning():
    example = Example("Tuning", "qwen3.5-122b")
    tuning.serve(example.nodes, example.plan())
    # The described nodes have no addresses on their rails, which is an error for a tune alone.
    order = codec.decode(TunePlan, example.plan(["cx7_netplan", "tune"])["tunes"]["default"]).order
    assert (order.goal, order.concurrency) == ("agents", 1)
    assert example.says(f"for up to {order.seconds // 60} minutes")
    assert example.says(f"answers of up to {order.output_tokens} tokens")
    assert example.says(f"It starts from `{order.present.choices['speculation']}`")
    promised = set(re.findall(r"`(.*?)`", re.findall(r"that it tries are (.*?)\.", example.text)[0]))
    assert {name for one in order.candidates[1:] for name in one.choices.values()} >= promised != set()
    assert "batch" not in {option.dimension for option in order.options}
    sets = prompts.load(parse(example.variables).cluster.spark_bench_prompts, [example.folder])
    assert [one.name for one in sets] == ["code", "edits"]


def test_the_speculation_that_models_md_shows():
    (text,) = re.findall(r"```yaml\n(spark_speculation: .*)\n```", (ROOT / "docs/models.md").read_text())
    plan = goal.plan(goal.sparks(), **(shown := yaml.safe_load(text)))
    assert (plan["findings"], json.loads(value(plan, "speculative-config"))) == ([], shown["spark_speculation"])


def test_recipes_md_lists_the_refused_flags():
    table = (ROOT / "docs/recipes.md").read_text().partition("| Flag | Instead |\n")[2].partition("\n\n")[0]
    assert set(re.findall(r"`--([\w-]+)`", table)) == set(data.load("flags")["reserved"])
