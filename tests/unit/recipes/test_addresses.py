from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import recipe_sources


def test_an_address_brings_its_template_but_no_code_and_is_asked_once(site, recipe, planned, write):
    flags = "--chat-template own.jinja --reasoning-parser-plugin own.py --reasoning-parser own"
    settings = {**recipe(flags, mods=["mods/a"]), "spark_recipe": f"{site.url}/recipes/mine.yaml?token=sesame"}
    write("mods/a/chat_template.jinja", "{{ messages }}")
    write("recipes/own.py", "import vllm")
    plan = planned(**settings)
    assert list(plan.setup.files.values()) == ["{{ messages }}"]
    assert "spark_trust_remote_code=true" in plan.said("recipe-incomplete")
    assert "sesame" not in str(plan.findings)
    assert "import vllm" in planned(**settings, spark_trust_remote_code=True).setup.files.values()
    assert len(site.asked) == len(set(site.asked))


def test_an_address_that_fails_is_named_with_the_cause(site, planned, monkeypatch):
    def error(address):
        (only,) = planned(spark_model=None, spark_recipe=address).errors
        return only["evidence"]

    assert "answers 404" in error(f"{site.url}/gone.yaml")
    assert "web page" in error(f"{site.url}/")
    assert "https address" in error(site.url.replace("https", "http"))
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate verify failed" in error(f"{site.url}/other.yaml")


def test_a_page_of_github_stands_for_its_file(folder):
    place = recipe_sources.place("https://github.com/acme/recipes/blob/main/a/b.yaml", [], folder)
    assert place.url == "https://raw.githubusercontent.com/acme/recipes/main/a/b.yaml"
