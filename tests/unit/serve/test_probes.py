"""Wrong answers that a real model cannot be made to give, and what is said about each task."""

import io
import json
import subprocess
import threading
import wave
from dataclasses import replace
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_rows import request_row
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.tasks import probe_of
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy, Task
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import bench, bench_text, clients
from lab import goal


@pytest.fixture
def server():
    """Answers each POST with `status` and `answer`, and refuses each GET."""
    state = SimpleNamespace(status=200, answer={})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.path, state.headers = self.path, self.headers
            state.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(json.dumps(state.answer).encode())

        def do_GET(self):
            self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        setup = replace(goal.ranks(goal.plan(goal.sparks()))[0].setup, api_port=http.server_port)
        state.api = lambda task: Api(replace(setup, task=task), str)
        state.url = f"http://127.0.0.1:{http.server_port}/v1"
        yield state
        http.shutdown()


def vectors(*each):
    return {"data": [{"embedding": vector} for vector in each], "usage": {"total_tokens": 5}}


def scores(*each):
    return {"results": [{"index": index, "relevance_score": score} for index, score in enumerate(each)]}


def form(server):
    message = message_from_bytes(f"Content-Type: {server.headers['Content-Type']}\r\n\r\n".encode() + server.body)
    parts = message.get_payload()
    return {part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True) for part in parts}


@pytest.mark.parametrize(
    ("task", "answer", "said"),
    [
        (Task.EMBED, vectors([0, 1.5], [1, 0]), "embedded 2 texts in 2 dimensions"),
        (Task.RERANK, scores(0.9, 0), "scored 2 documents"),
        (Task.TRANSCRIBE, {"text": ""}, "transcribed a second of sound"),
    ],
)
def test_each_task_has_its_proof(server, task, answer, said):
    server.answer = answer
    assert probe_of(server.api(task)).full() == f"{said}, refused a request without the key"


@pytest.mark.parametrize(
    ("task", "status", "answer", "said"),
    [
        (Task.EMBED, 200, vectors([1]), "1 vectors for 2"),
        (Task.EMBED, 200, vectors([1], [0]), "all zeros"),
        (Task.EMBED, 200, vectors([1], [float("nan")]), "--dtype"),
        (Task.EMBED, 200, vectors([1], [1, None]), "not finite"),
        (Task.RERANK, 200, scores(1), "1 of 2"),
        (Task.RERANK, 200, scores(1, None), "not finite"),
        (Task.TRANSCRIBE, 200, {}, "no text"),
        (Task.TRANSCRIBE, 400, {"error": "Invalid or unsupported audio file."}, "vllm_build_packages"),
    ],
)
def test_what_fails_a_proof(server, task, status, answer, said):
    server.status, server.answer = status, answer
    with pytest.raises(SparkError, match=said):
        probe_of(server.api(task), Policy(require_key=False)).full()


def test_the_recording_is_a_sound_file(server):
    probe_of(server.api(Task.TRANSCRIBE)).ping()
    with wave.open(io.BytesIO(form(server)["file"])) as sound:
        assert len(sound.readframes(10**6)) == 2 * sound.getframerate()


@pytest.mark.parametrize(("status", "failed", "said"), [(200, 0, "Every request"), (500, 16, "16 requests failed")])
def test_the_benchmark_counts_whole_requests(server, status, failed, said):
    server.status, server.answer = status, vectors([1])
    rows = [request_row(server.api(Task.EMBED), 2, 5, 0)]
    assert (rows[0].failed, len(json.loads(server.body)["input"][0].split())) == (failed, 5)
    verdict = bench.verdict(rows, None, None)
    page = bench_text.markdown(bench.BenchReport("", "m", rows, 5, 0, None, None, "", [], {}, {"gpu": "CPU"}, verdict))
    assert [text for text in (said, "Requests/s", "5 random words") if text not in page] == []


@pytest.mark.parametrize(
    ("task", "chats", "path"),
    [
        (Task.GENERATE, True, "chat/completions"),
        (Task.GENERATE, False, "completions"),
        (Task.EMBED, True, "embeddings"),
        (Task.RERANK, False, "rerank"),
        (Task.TRANSCRIBE, False, "audio/transcriptions"),
    ],
)
def test_the_example_runs_in_a_shell(server, tmp_path, task, chats, path):
    (tmp_path / "speech.wav").write_bytes(b"sound")
    model, env = "@it's $mine;type=x", {"OPENAI_API_KEY": "key"}
    subprocess.run(
        ["/bin/sh", "-c", clients.first_request(server.url, model, task, chats)], cwd=tmp_path, env=env, check=True
    )
    named = form(server)["model"].decode() if task is Task.TRANSCRIBE else json.loads(server.body)["model"]
    assert (server.path, server.headers["Authorization"], named) == (f"/v1/{path}", "Bearer key", model)
