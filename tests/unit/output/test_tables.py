from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.wording import markdown_table, text_table

ROWS = [("Model", "GB", "Note"), ("a", "120", ""), ("longer", "7", "x |\ny")]


def test_plain_columns_are_aligned_and_no_line_ends_in_spaces():
    assert text_table(ROWS[:2], right=[1]) == ["Model   GB  Note", "a      120"]
    assert text_table(ROWS[:2], least=[7], gap=" ") == ["Model   GB  Note", "a       120"]
    assert text_table([], least=[7]) == []


def test_no_cell_breaks_a_markdown_table():
    assert markdown_table(ROWS, right=[1]) == [
        "| Model | GB | Note |",
        "|---|--:|---|",
        "| a | 120 |  |",
        "| longer | 7 | x \\| y |",
    ]
    assert markdown_table(ROWS, right=[1], is_padded=True) == [
        "| Model  |  GB | Note   |",
        "| ------ | --: | ------ |",
        "| a      | 120 |        |",
        "| longer |   7 | x \\| y |",
    ]
