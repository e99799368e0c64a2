"""A recipe from an address stays as it was first fetched, until model_sync_update."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import recipes
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from lab import fit, goal
from lab.host import run

FLAGS = "--chat-template own.jinja --max-num-seqs"


@pytest.fixture
def publish(site, recipe, write):
    """Puts a recipe and its template at one address, and returns the settings that name it."""

    def publish(sequences=3, template="{{ first }}", **fields):
        write("recipes/own.jinja", template)
        return {
            **recipe(f"{FLAGS} {sequences}", **fields),
            "spark_recipe": f"{site.url}/recipes/mine.yaml?token=sesame",
        }

    return publish


@pytest.fixture
def elsewhere(planned, tmp_path_factory, monkeypatch):
    """Plans on a controller that has fetched nothing yet."""

    def elsewhere(nodes, **settings):
        monkeypatch.chdir(tmp_path_factory.mktemp("clone"))
        return planned(nodes, **settings)

    return elsewhere


def test_later_runs_do_not_ask_the_address_again(publish, site, folder):
    known = goal.MODELS["qwen2.5-7b"]["id"]
    address, model = publish(model=known)["spark_recipe"], fit.stand_in(folder, "qwen2.5-7b")
    command = [*fit.from_clone(), "-e", f"spark_recipe={address} spark_model={model} spark_fit_nodes=1"]
    command[1:1] = [f"HF_ENDPOINT={site.url}"]
    assert "--max-num-seqs 3" in run(*command).stdout
    publish(5, model=known)
    site.asked.clear()
    assert "--max-num-seqs 3" in run(*command).stdout
    assert [path for path in site.asked if "recipes" in path] == []
    assert "--max-num-seqs 5" in run(*command, "-e", "model_sync_update=true").stdout


def test_an_update_is_kept_only_once_it_serves(publish, folder, tmp_path_factory):
    kept = folder / "sparks-recipes.json"

    def read(failed=None, **more):
        """One run, which with `failed` gets as far as the switch."""
        cache, settings = tmp_path_factory.mktemp("run"), parse({**given, **more})
        found = recipes.resolve(settings, [], cache, kept).cluster.models[0].imported.args
        if failed is not None:
            recipes.keep_updates(settings.cluster, failed, cache, kept)
        return found.value("max-num-seqs"), *found.files().values()

    given, first, second = publish(), ("3", "{{ first }}"), ("5", "{{ zweite Größe }}")
    assert read() == first
    publish(5, second[1])
    assert read(failed=[]) == first
    for failed in (None, ["default"]):
        assert (read(failed, model_sync_update=True), read()) == (second, first)
    assert (read([], model_sync_update=True), read()) == (second, second)
    assert "sesame" not in kept.read_text()


def test_a_recipe_that_cannot_be_used_is_not_kept_and_a_damaged_copy_is_named(publish, write, folder, tmp_path_factory):
    def problems():
        found = recipes.resolve(parse(given), [], tmp_path_factory.mktemp("run"), folder / "sparks-recipes.json")
        return " ".join(one.message for one in found.cluster.problems)

    given = publish()
    write("recipes/mine.yaml", "<html>Try again later")
    assert "web page" in problems()
    publish()
    assert problems() == ""
    write("sparks-recipes.json", "{")
    assert "sparks-recipes.json is damaged" in problems()


@pytest.mark.parametrize("change", [{"sequences": 5}, {"template": "{{ second }}"}])
def test_another_controller_does_not_bring_a_changed_recipe_unasked(publish, elsewhere, change):
    settings = publish()
    nodes = elsewhere(None, **settings).served()
    assert elsewhere(nodes, **settings, vllm_serve_args="--chat-template {{own}}").errors == []
    publish(**change)
    (error,) = elsewhere(nodes, **settings).errors
    assert (error["id"], "vllm_serve" in error["blocks"]) == ("recipe-changed", True)
    assert "model_sync_update=true" in error["fix"]
    renamed = {"spark_model": None, "spark_models": {"other": {"recipe": settings["spark_recipe"]}}}
    assert [one["id"] for one in elsewhere(nodes, **renamed).errors] == ["recipe-changed"]
    assert elsewhere(nodes, **settings, model_sync_update=True).errors == []
    assert elsewhere(nodes, **{**settings, "spark_recipe": settings["spark_recipe"] + "2"}).errors == []


def test_nodes_of_an_earlier_release_keep_their_recipe_too(publish, elsewhere):
    settings = publish()
    nodes = elsewhere(None, **settings).served()
    for node in nodes.values():
        (setup,) = node["serve"]["deployments"]["default"]["setups"].values()
        setup["fingerprints"].pop("the recipe at its address", None)
    assert elsewhere(nodes, **settings).errors == []
    publish(5)
    assert [one["id"] for one in elsewhere(nodes, **settings).errors] == ["recipe-changed"]
