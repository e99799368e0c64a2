"""Each profile against the package index and vLLM's own source. No Arm machine or GPU is needed."""

import re
import sys
from pathlib import Path

import pytest
import remote_code_facts

import wheel_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import versions
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import wheelhouse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.packages import parse_lock, resolve_release
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.uv import Uv
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.release import recipe_of as release_recipe
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._engine import remote_code
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, data, releases
from lab import goal, upstream


def recipe_of(profile, **variables):
    return release_recipe(parse({"vllm_build_profile": profile, **variables}))


@pytest.fixture
def uv(tmp_path):
    return Uv(Path(sys.executable).with_name("uv"), tmp_path / "work", catalog.LOCK_TARGET)


@pytest.fixture(scope="module", params=["legacy", "modern"])
def compiled(request, tmp_path_factory):
    """A profile that compiles, with its version's source."""
    return request.param, upstream.source(releases.profiles()[request.param].version, tmp_path_factory.mktemp("sdist"))


@pytest.fixture(scope="module")
def checked():
    """The hashes of the wheels that have been fetched, since the locks share most of them."""
    return set()


@pytest.mark.parametrize("wheel", catalog.locked(), ids=lambda wheel: wheel.version)
def test_a_locks_hashes_and_facts_hold(uv, tmp_path, checked, wheel):
    recipe = recipe_of("release", vllm_build_version=wheel.version)
    packages = resolve_release(uv, recipe, [f"vllm=={recipe.version}"], [], catalog.LOCK_PLATFORM)
    pins = parse_lock(recipe.lock)
    assert versions.numbers(pins["nvidia-nccl-cu13"].version) >= (2, 30, 4)

    for name in (name for name in packages if pins[name].sha256 not in checked):
        (path,) = wheelhouse.fetch_all(packages[name].wheels[:1], tmp_path / "wheels", print)
        assert packages[name].wheels[0].sha256 == pins[name].sha256  # which the download has checked
        if name == "vllm":
            assert wheel_facts.read(path, wheel.version, pins[name].sha256) == wheel
        path.unlink()
        checked.add(pins[name].sha256)


@pytest.mark.parametrize("wheel", catalog.locked(), ids=lambda wheel: wheel.version)
def test_what_needs_no_remote_code_is_what_a_locks_wheels_say(wheel):
    assert remote_code_facts.of_release(wheel.version) == remote_code.known()[wheel.version]


@pytest.mark.parametrize("version", data.load("parsers")["releases"])
def test_an_old_releases_parsers_are_those_in_its_source(tmp_path, version):
    tree = upstream.source(version, tmp_path) / "vllm"
    for flag, package in ((releases.REASONING, "reasoning"), (releases.TOOLS, "tool_parsers")):
        registered = re.findall(r'^    "([\w-]+)": \(', (tree / package / "__init__.py").read_text(), re.M)
        assert releases.parser_names(flag, version) == set(registered)


def test_a_compiled_profiles_arguments_are_in_its_source(compiled):
    profile, tree = compiled

    def text(pattern):
        return "".join(path.read_text() for path in (tree / "vllm").glob(pattern))

    command_line = text("engine/arg_utils.py") + text("entrypoints/openai/cli_args.py")
    # The front end's flags are made from the fields of a class.
    flags = {
        *re.findall(r'"--([a-z-]+)"', command_line),
        *(name.replace("_", "-") for name in re.findall(r"^    (\w+): ", text("entrypoints/openai/cli_args.py"), re.M)),
    }
    assert '"--ready-check-timeout-sec"' in text("benchmarks/serve.py")
    choices = {
        "reasoning-parser": text("reasoning/__init__.py"),
        "tool-call-parser": text("tool_parsers/__init__.py"),
        **dict.fromkeys(
            ("attention-backend", "mm-encoder-attn-backend"), text("v1/attention/backends/registry.py").lower()
        ),
    }
    plans = [
        goal.plan(goal.sparks(model=name), vllm_build_profile=profile, spark_executor=executor)
        for name in goal.MODELS
        for executor in ("ray", "native")
    ]
    served = [plan for plan in plans if "model-arch-unknown" not in [finding["id"] for finding in plan["findings"]]]
    assert len(served) > len(plans) / 2
    for words in (rank.vllm() for plan in served for rank in goal.ranks(plan)):
        assert {word[2:] for word in words if word.startswith("--")} <= flags
        for flag, known in choices.items():
            if f"--{flag}" in words:
                assert re.search(rf"\b{words[words.index(f'--{flag}') + 1]}\b\"?( =|:)", known)
