"""Each test serves other models in place of the last one's."""

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.tasks import tone
from lab import client, demo, observe, states, vllm_cpu

pytestmark = pytest.mark.release


def test_a_reranker_and_whisper(lab):
    models = {
        "rank": states.entry("cross-encoder/ms-marco-MiniLM-L6-v2"),
        "speech": states.entry("openai/whisper-tiny"),
    }
    result = lab.play(variables={"spark_models": models})
    assert all(path in result.stdout for path in ("/v1/rerank", "/v1/audio/transcriptions"))
    documents = ["Bread needs flour and water.", "Paris is the capital of France.", "The bus is late."]
    with client.connect(lab) as server:
        body = {"model": "rank", "query": "What is the capital of France?", "documents": documents}
        assert server.post("/rerank", body=body, cast_to=object)["results"][0]["index"] == 1
        more = {"language": "en", "extra_body": {"max_completion_tokens": 8}}
        heard = server.audio.transcriptions.create(model="whisper-tiny", file=("tone.wav", tone(440)), **more)
    assert heard.usage.seconds == 1


def test_two_models_across_both_nodes_have_a_ray_each(lab):
    models = {name: states.entry(vllm_cpu.MODEL, hosts=lab.spec.sparks, max_model_len=32) for name in ("one", "two")}
    lab.play(variables={"spark_models": models})
    members = {name: observe.members(lab, name) for name in models}
    heads = [[node for (node, _), words in own.items() if "/gcs_server " in words] for own in members.values()]
    assert heads == [["spark-01"], ["spark-01"]]

    lab.play(tags="restart", variables={"spark_models": models, "spark_only": "two"})
    ranks = [{key for key, words in own.items() if "RayWorkerProc" in words} for own in members.values()]
    assert (len(ranks[0]), ranks[0] <= set(observe.members(lab, "one"))) == (2, True)
    assert ranks[1].isdisjoint(observe.members(lab, "two"))
    with client.connect(lab) as server:
        one, two = (server.completions.create(model=name, prompt=demo.PROMPT, temperature=0) for name in models)
    assert one.choices[0].text == two.choices[0].text
