import asyncio
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import usage
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway_key import backend_key, metrics_key
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.usage import Usage
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import dead_engine, guard, metering
from lab import wait_for

GATEWAY_KEY = backend_key("token")


@pytest.fixture
def layout(tmp_path, monkeypatch):
    (tmp_path / "api-key").write_text("main")
    (tmp_path / "ray-token").write_text("token")
    monkeypatch.setenv(guard.CONFIG_VARIABLE, str(tmp_path))
    monkeypatch.setenv(guard.DATA_VARIABLE, str(tmp_path))
    monkeypatch.setenv(guard.DEPLOYMENT_VARIABLE, "default")
    monkeypatch.setattr(metering, "_DELAY_S", 0.01)
    return Layout(data_dir=str(tmp_path))


async def vllm(scope, _, send):
    status, pieces, final = scope["script"]
    await send({"type": "http.response.start", "status": status, "headers": []})
    for piece in pieces:
        await send({"type": "http.response.body", "body": piece})
    scope["state"]["request_metadata"] = SimpleNamespace(final_usage_info=final)


def ask(middleware, path="/v1/completions", pieces=(), final=None, key=GATEWAY_KEY, name=b"guest", status=200):
    sent = []

    async def send(message):
        sent.append(message)

    headers = [(b"authorization", f"Bearer {key}".encode()), (b"x-spark-key", name)]
    scope = {"type": "http", "method": "POST", "path": path, "headers": headers, "script": (status, pieces, final)}
    asyncio.run(middleware(scope, None, send))
    return [message["body"] for message in sent[1:]]


@pytest.mark.parametrize(
    ("path", "pieces", "final", "tokens"),
    [
        ("/v1/chat/completions", [b"data: [DONE]"], SimpleNamespace(prompt_tokens=3, completion_tokens=4), (3, 4)),
        ("/v1/embeddings", [b'{"data":[],"usage":{"prompt_tokens":5,"completion_tokens":null}}'], None, (5, 0)),
        ("/v1/rerank", [b'{"usage":{"prompt_tokens":6},"results":["%s"]}' % (b"x" * 99999)], None, (6, 0)),
        ("/v1/messages", [b'{"usage":{"input_tokens":1,"output_tokens":2,"cache_read_input_tokens":8}}'], None, (9, 2)),
        ("/v1/responses", [b'{"usage":{"input_tokens":7,"output_tokens":1},"x":{"usage":{}}}', b""], None, (7, 1)),
        ("/v1/responses", [json.dumps({"text": '"usage":{"input_tokens":7}'}).encode()], None, (0, 0)),
        ("/v1/audio/transcriptions", [b'{"text":"","usage":{"type":"duration","seconds":3}}'], None, (0, 0)),
    ],
)
def test_tokens_are_counted_and_the_response_is_unchanged(layout, path, pieces, final, tokens):
    assert ask(guard.Guard(vllm), path, pieces, final) == pieces
    assert wait_for(lambda: usage.read(layout), "the counts", 10, 0.01) == {"guest": Usage(1, *tokens)}


def test_only_a_models_work_for_the_gateway_counts(layout):
    middleware = guard.Guard(vllm)
    assert ask(middleware, pieces=[b"served"], key="main") == [b"served"]
    assert b"wrong" in ask(middleware, key="other")[0]
    ask(middleware, "/tokenize")
    ask(middleware, status=400)
    ask(middleware, name=b"last")
    assert wait_for(lambda: usage.read(layout), "the counts", 10, 0.01) == {"last": Usage(1)}


def test_counts_add_up_over_writers_and_deployments_and_past_a_damaged_record(layout):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: usage.add(layout, name, {"guest": Usage(1, 2, 3)}), ["a", "b"] * 10))
    (layout.logs / "usage/c.json").write_text("{")
    assert usage.read(layout) == {"guest": Usage(20, 40, 60)}


@pytest.mark.parametrize("vllm_knows", [True, False])
def test_a_dead_engine_ends_the_listening_although_a_worker_holds_the_socket(layout, monkeypatch, vllm_knows):
    if not vllm_knows:  # polling that is quick enough for a kill costs 2% of a core
        monkeypatch.setattr(dead_engine, "_POLL_S", 60)

    async def scenario(listener):
        address, server = listener.getsockname(), await asyncio.start_server(lambda *_: None, sock=listener)
        resources = SimpleNamespace(engine_manager=SimpleNamespace(processes=[process]))
        engine = SimpleNamespace(errored=False, engine_core=SimpleNamespace(resources=resources))
        app = SimpleNamespace(state=SimpleNamespace(engine_client=engine, server=SimpleNamespace(servers=[server])))

        async def lifespan(*_):
            await asyncio.sleep(0)
            assert server.is_serving()
            engine.errored = vllm_knows
            if not vllm_knows:
                process.kill()
            while server.is_serving():
                await asyncio.sleep(0.01)

        await asyncio.wait_for(guard.Guard(lifespan)({"type": "lifespan", "app": app}, None, None), 10)
        return address

    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
        socket.create_server(("127.0.0.1", 0)) as listener,
        listener.dup(),
        pytest.raises(ConnectionRefusedError),
    ):
        socket.create_connection(asyncio.run(scenario(listener)))


def test_prometheuss_key_opens_the_metrics_alone(layout):
    middleware, key = guard.Guard(vllm), metrics_key("token")
    assert ask(middleware, "/metrics", [b"served"], key=key) == [b"served"]
    for path in ("/v1/completions", "/metrics/../v1/completions"):
        assert b"wrong" in ask(middleware, path, key=key)[0]


class VLLMClientError(Exception):
    pass


def failing(layout, path, kind, error, *, is_whole=False):
    """Return the messages that the client gets, and whether the error has reached the server's log."""
    sent = []

    async def app(_, __, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind)]})
        await send({"type": "http.response.body", "body": b"data: {}\n\n", "more_body": not is_whole})
        raise RuntimeError("Caught handled exception, but response already started.") from error

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": path, "headers": [(b"x-api-key", b"main")]}
    try:
        asyncio.run(guard.Guard(app)(scope, None, send))
    except RuntimeError:
        return sent[2:], True
    return sent[2:], False


@pytest.mark.parametrize(("path", "name"), [("/v1/responses", "response.failed"), ("/v1/messages", "error")])
@pytest.mark.parametrize(
    ("error", "told", "is_logged"),
    [(VLLMClientError("No min_p.\n\ndata: x"), "No min_p.\n\ndata: x", False), (OSError("/a/secret"), "Its log", True)],
)
def test_a_stream_that_fails_ends_whole_and_says_why(layout, path, name, error, told, is_logged):
    (last,), logged = failing(layout, path, b"text/event-stream; charset=utf-8", error)
    heading, data, *rest = last["body"].decode().split("\n")
    event = json.loads(data.removeprefix("data: "))
    assert (heading, event["type"], rest, last.get("more_body")) == (f"event: {name}", name, ["", ""], None)
    assert (told in event.get("response", event)["error"]["message"], "secret" in data, logged) == (
        True,
        False,
        is_logged,
    )
    assert told in event["error"]["message"]


@pytest.mark.parametrize(("kind", "is_whole"), [(b"application/json", False), (b"text/event-stream", True)])
def test_nothing_is_added_to_any_other_answer(layout, kind, is_whole):
    assert failing(layout, "/v1/responses", kind, VLLMClientError("late"), is_whole=is_whole) == ([], True)
