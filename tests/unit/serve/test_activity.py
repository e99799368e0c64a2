import time

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.activity import Hour
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment


@pytest.fixture
def deployment(tmp_path):
    return Deployment(Layout(data_dir=str(tmp_path)), "chat")


def metrics(answers, tokens, decode_s, first_token_s, drafted=0, accepted=0):
    return {
        "generation_tokens_total": tokens,
        "request_generation_tokens_sum": tokens,
        "request_generation_tokens_count": answers,
        "request_decode_time_seconds_sum": decode_s,
        "time_to_first_token_seconds_count": answers,
        "time_to_first_token_seconds_sum": first_token_s,
        "spec_decode_num_draft_tokens_total": drafted,
        "spec_decode_num_accepted_tokens_total": accepted,
    }


def test_the_figures_leave_out_the_proof_and_the_probes_and_span_a_restart(deployment):
    proof, probed, used = metrics(1, 512, 100, 30), metrics(2, 513, 100, 39), metrics(3, 614, 110, 39.5, 100, 70)
    again, used_again = metrics(1, 16, 1, 1), metrics(2, 67, 6, 2.5, 100, 50)
    for before, after in (({}, proof), (proof, probed), (probed, used), ({}, again), (again, used_again)):
        activity.add_timings(deployment, before, after)
    for tokens in (101, 51):
        activity.add(deployment, {"requests": 1, "prompt_tokens": 7, "completion_tokens": tokens})
    assert activity.last_hour(deployment) == Hour(2, 14, 152, 10, 1, 0.6)


def test_what_is_older_than_an_hour_goes(deployment, monkeypatch):
    began = time.time()
    for minutes, requests in ((0, 1), (30, 2), (59, 3), (61, 3), (125, 1)):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: began + 60 * minutes)
        activity.add(deployment, {"requests": 1})
        assert activity.last_hour(deployment) == Hour(requests)


def test_a_damaged_record_counts_anew_and_a_load_time_holds_for_its_model_alone(deployment):
    activity.note_start(deployment, "acme/one", 90)
    assert [activity.last_load_seconds(deployment, model) for model in ("acme/one", "acme/two")] == [90, 0]
    (deployment.logs / "activity.json").write_text("")
    assert activity.last_hour(deployment) == Hour()
    activity.add(deployment, {"requests": 1})
    assert activity.last_hour(deployment) == Hour(1)
