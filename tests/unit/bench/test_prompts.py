import codecs
import json

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import resources
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import prompts

TWO = ["Résumé {{ this }}:\n\n    indented", "Second\u2028one"]
TEXT = f"---\n{TWO[0]}\n\n-----  \n\n{TWO[1]}\n---\n"
LINES = "".join(json.dumps({"prompt": text, "id": 1}, ensure_ascii=False) + "\n\n" for text in TWO)


def test_the_default_sets():
    sets = prompts.load(resources.options()["spark_bench_prompts"]["default"], [])
    assert [(one.name, one.temperature, len(set(one.prompts))) for one in sets] == [
        ("prose", None, 8),
        ("code", 0, 8),
        ("edits", 0, 8),
    ]
    assert sorted(prompts.passages()) == sorted(text for one in sets for text in one.prompts)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("name", "text"), [("mine.txt", TEXT), ("mine.jsonl", LINES), ("mine.txt", LINES)])
def test_an_owners_file_as_editors_save_it(tmp_path, encoding, ending, name, text):
    (tmp_path / name).write_bytes(text.replace("\n", ending).encode(encoding))
    (found,) = prompts.load([name], [tmp_path / "elsewhere", tmp_path])
    assert (found.name, found.prompts, found.temperature) == (name, TWO, None)


def test_each_set_has_its_own_name(tmp_path):
    for name in ("a/mine.txt", "b/mine.txt", "a/code"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    sets = prompts.load(["a/mine.txt", "b/mine.txt", "a/code", "code", "code"], [tmp_path])
    assert [one.name for one in sets] == ["mine.txt", "mine.txt (2)", "code (3)", "code"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", b" \n---\n", "has no prompts"),
        ("a.txt", "private é".encode("latin-1"), "not UTF-8"),
        ("a.txt", "private".encode("utf-16"), "not UTF-8"),
        ("a.txt", "private".encode("utf-16-le"), "not UTF-8"),
        ("a.txt", codecs.BOM_UTF16_LE + b"p", "not UTF-8"),
        ("a.txt", b"<!DOCTYPE html>private", "web page"),
        ("a.txt", b"private " * 40000, "more than 256 KiB"),
        ("a.json", b'[\n{"prompt": "private"}\n]', "Line 1 .* not a whole JSON object"),
        ("a.jsonl", b'{"prompt": "private"}\n\n{"text": "private"}', 'Line 3 .* no text under "prompt"'),
        ("a.jsonl", b'{"prompt": ["private"]}', "no text under"),
        ("a.jsonl", b'{"prompt": "private \\ud800"}', "surrogate"),
        ("a.jsonl", b"[" * 100000, "not a whole JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_without_quoting_it(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SparkError, match=said) as refusal:
        prompts.load([name], [tmp_path])
    assert "private" not in refusal.value.message.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["Edit"], "Did you mean edits?"),
        (["absent.txt"], "no file in /.*any of code, edits, prose"),
        (["."], "no set of prompts and no file"),
        (["https://example.com/a.txt"], "Download the file"),
        ([], "is empty"),
    ],
)
def test_a_name_that_is_nothing(tmp_path, names, said):
    with pytest.raises(SparkError, match=said):
        prompts.load(names, [tmp_path])
