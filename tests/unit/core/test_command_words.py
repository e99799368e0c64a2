from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import command_line

WORDS = ["/model", "--seed", "-1", "-tp=2", "--max_num_seqs", "4", "--eager", "--a_b.c_d", "-x y", "--seed=3"]


def test_a_negative_number_and_a_text_are_values():
    leading, groups = command_line.split(WORDS)
    assert (leading, groups[0], groups[4]) == (["/model"], ["--seed", "-1"], ["--a_b.c_d", "-x y"])


def test_values_go_by_one_spelling_of_each_flag():
    expected = {"": "/model", "--seed": "-1 3", "-tp": "2", "--max-num-seqs": "4", "--eager": "", "--a-b.c_d": "-x y"}
    assert command_line.values(WORDS) == expected
