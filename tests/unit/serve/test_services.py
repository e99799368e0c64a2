"""The parts of the services that real vLLM in the lab cannot be made to show."""

import asyncio
import json
import struct
import threading
import zlib
from base64 import b64decode
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import faults, guard
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_rows import Row
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.tasks import GenerationProbe
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Cause, Failure, Policy
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Restarts
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import bench
from lab import goal


def test_restarts_back_off_and_end_and_an_absent_peer_uses_none_up():
    restarts, pauses = Restarts(), []
    while not restarts.gave_up:
        restarts = faults.after(restarts, Failure("gone", cause=Cause.PEER_LOST), Policy())
        assert faults.pause_before(restarts, Policy()) == 0
        restarts = faults.after(restarts, Failure("crashed", cause=Cause.CRASH), Policy())
        pauses.append(faults.pause_before(restarts, Policy()))
    assert pauses == [10, 20, 40, 80, 160, 3600]


@pytest.mark.parametrize(
    ("key", "scope", "first"),
    [
        ("k", {"headers": [(b"authorization", b"bearer k")]}, "app"),
        ("k", {"headers": [(b"x-api-key", b"k")]}, "app"),
        ("k", {"headers": [(b"authorization", b"Bearer kk")]}, "http.response.start"),
        ("k", {"path": "/health_generate"}, "http.response.start"),
        ("k", {"type": "websocket"}, "websocket.close"),
        ("k", {"method": "OPTIONS"}, "http.response.start"),
        (
            "k",
            {"method": "OPTIONS", "headers": [(b"origin", b"x"), (b"access-control-request-method", b"POST")]},
            "app",
        ),
        ("", {"headers": [(b"authorization", b"Bearer ")]}, "http.response.start"),
    ],
)
def test_the_guard(tmp_path, monkeypatch, key, scope, first):
    (tmp_path / "api-key").write_text(key)
    monkeypatch.setenv(guard.CONFIG_VARIABLE, str(tmp_path))
    monkeypatch.setenv(guard.DEPLOYMENT_VARIABLE, "default")
    seen = []

    async def app(*_):
        seen.append("app")

    async def send(message):
        seen.append(message["type"])

    asyncio.run(guard.Guard(app)({"type": "http", "path": "/v1/models", "headers": [], **scope}, None, send))
    assert seen[0] == first


@pytest.fixture
def scripted():
    """The proof of a vision model against a server that gives these answers, by path."""
    asked, answers = {}, {"/tokenize": '{"count": 4, "max_model_len": 262144}'}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.do_GET()

        def do_GET(self):
            self.send_response(200 if self.path in answers else 401)
            self.end_headers()
            self.wfile.write(answers.get(self.path, "").encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        setup = replace(goal.ranks(goal.plan(goal.sparks()))[0].setup, api_port=server.server_port)
        yield GenerationProbe(Api(setup, str), Policy(judge_answers=False)), asked, answers
        server.shutdown()


WHOLE = 'data: {"choices": [{}]}\n\ndata: {"choices": [], "usage": {"completion_tokens": 512}}\n\ndata: [DONE]\n'
COLOUR = '{"usage": {"completion_tokens": 2}, "choices": [{"message": {"content": null, "reasoning": "Red."}}]}'


def test_a_vision_model_is_asked_about_a_sound_image(scripted):
    proof, asked, answers = scripted
    answers.update({"/v1/completions": WHOLE, "/v1/chat/completions": COLOUR})
    assert "streamed 512 tokens, answered about an image with 'Red.'" in proof.full()
    url = asked["/v1/chat/completions"]["messages"][0]["content"][0]["image_url"]["url"]
    png = b64decode(url.partition(",")[2])
    width, height = struct.unpack("!II", png[16:24])
    assert len(zlib.decompress(png[41:-16])) == height * (1 + 3 * width)


def cut_short(reason):
    return WHOLE.replace("512", "24").replace("{}", f'{{"finish_reason": "{reason}"}}')


def test_a_server_may_limit_its_answers_to_fewer_tokens(scripted):
    proof, _, answers = scripted
    answers.update({"/v1/completions": cut_short("length"), "/v1/chat/completions": COLOUR})
    assert "streamed 24 tokens" in proof.full()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"/v1/completions": cut_short("abort")}, "ended after 24 of 512"),
        ({"/v1/completions": 'data: {"choices": [{}]}\n' * 130}, "ended after 130 of 512"),
        ({"/v1/completions": 'data: {"error": "engine dead"}\n'}, "engine dead"),
        ({"/v1/completions": WHOLE, "/v1/chat/completions": COLOUR, "/version": "{}"}, "without the key"),
    ],
)
def test_what_fails_the_proof(scripted, given, said):
    proof, _, answers = scripted
    answers.update(given)
    with pytest.raises(SparkError, match=said):
        proof.full()


@pytest.mark.parametrize(
    ("speed", "failed", "published", "said"),
    [
        (30, 0, 31.5, "is as it should be"),
        (12, 0, 31.5, "slower"),
        (20, 0, None, "is as it should be"),
        (30, 1, 31.5, "failed"),
    ],
)
def test_the_benchmarks_verdict(speed, failed, published, said):
    assert said in bench.verdict([Row(1, failed, 0, 0, speed, speed)], published, 55)
