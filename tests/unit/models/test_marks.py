import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Tokenizer

MISTRAL, KIMI = "[TOOL_CALLS]", "<|tool_calls_section_begin|>"
TOLD = Tokenizer(template=MISTRAL)


def settings(folder, **fields):
    (folder / "tokenizer_config.json").write_text(json.dumps(fields))


def as_an_older_release_held(leader, model):
    store.hold(leader.layout, model)
    (path,) = store.holds_folder(leader.layout).glob("*.json")
    record = json.loads(path.read_text())
    del record["tokenizer"]
    path.write_text(json.dumps(record))


def test_the_template_that_vllm_takes_is_the_one_that_is_read(leader, tiny):
    settings(tiny)
    (tiny / "chat_template.json").write_text(json.dumps({"chat_template": MISTRAL}))
    assert leader.resolve().tokenizer == TOLD
    settings(tiny, chat_template=KIMI)
    assert leader.resolve().tokenizer == Tokenizer(template=KIMI)
    (tiny / "chat_template.jinja").write_bytes(MISTRAL.encode() + b"\xff")
    mended = Tokenizer(template=f"{MISTRAL}\ufffd")
    assert leader.resolve().tokenizer == mended
    assert leader.resolve(str(leader.own(tiny))).tokenizer == mended


@pytest.mark.parametrize("odd", [7, [7, {}], {"default": [1]}, None])
def test_odd_settings_tell_nothing(leader, tiny, odd):
    settings(tiny, chat_template=odd, added_tokens_decoder=odd, auto_map=odd)
    assert leader.resolve().tokenizer == Tokenizer()


def test_a_model_with_no_tokenizer_files_tells_nothing(leader, hub, tiny):
    (tiny / "tokenizer_config.json").unlink()
    leader.sync()
    asked = len(hub.requests())
    assert (leader.resolve().tokenizer, len(hub.requests())) == (None, asked)


@pytest.mark.parametrize("stale", [None, Tokenizer(["gone"])])
def test_an_older_record_gets_its_template_from_the_store_with_no_network(leader, hub, tiny, stale):
    settings(tiny, chat_template=MISTRAL)
    model = leader.sync()
    if stale:
        store.hold(leader.layout, replace(model, tokenizer=stale))
    else:
        as_an_older_release_held(leader, model)
    asked = len(hub.requests())
    assert (leader.resolve(), model.tokenizer) == (model, TOLD)
    assert [leader.reuse(leader.resolve())["changed"] for _ in range(2)] == [True, False]
    assert len(hub.requests()) == asked


def test_an_older_record_whose_files_never_came_asks_the_hub_if_it_can(leader, hub, tiny):
    settings(tiny, chat_template=MISTRAL)
    model = leader.resolve()
    as_an_older_release_held(leader, model)
    assert leader.resolve() == model
    tiny.rename(tiny.with_name("Gone"))
    assert leader.resolve() == replace(model, tokenizer=None)


def test_a_damaged_file_does_not_change_the_template(leader, tiny):
    settings(tiny, chat_template=MISTRAL)
    damaged = leader.folder(leader.sync()) / "tokenizer_config.json"
    damaged.unlink()
    settings(damaged.parent, chat_template=KIMI)
    assert leader.resolve().tokenizer == TOLD


def test_a_template_that_refuses_later_system_messages_is_told_of_if_it_is_the_only_one(leader, tiny):
    settings(tiny)
    strict = "<|im_start|>{{ raise_exception('System message must be at the beginning.') }}"
    (tiny / "chat_template.jinja").write_text(strict)
    assert leader.resolve().tokenizer.strict_template == strict
    (tiny / "additional_chat_templates").mkdir()
    (tiny / "additional_chat_templates/tool_use.jinja").write_text(strict)
    assert leader.resolve().tokenizer.strict_template == ""
