import asyncio
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.activity import Usage
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import backend_key, metrics_key
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import guard
from lab import wait_for

GATEWAY_KEY = backend_key("token")


@pytest.fixture
def layout(tmp_path, monkeypatch):
    (tmp_path / "api-key").write_text("main")
    (tmp_path / "ray-token").write_text("token")
    monkeypatch.setenv(guard.CONFIG_VARIABLE, str(tmp_path))
    monkeypatch.setenv(guard.DATA_VARIABLE, str(tmp_path))
    monkeypatch.setenv(guard.DEPLOYMENT_VARIABLE, "default")
    monkeypatch.setattr(guard, "_DELAY_S", 0.01)
    return Layout(data_dir=str(tmp_path))


def output(*tokens, prompt=3):
    choices = [SimpleNamespace(index=index, token_ids=[7] * count) for index, count in enumerate(tokens)]
    return SimpleNamespace(prompt_token_ids=[7] * prompt, outputs=choices)


def sampling(kind):
    return SimpleNamespace(output_kind=SimpleNamespace(name=kind))


class Engine:
    def __init__(self):
        self.open = 0

    async def generate(self, prompt, sampling_params, outputs):
        self.open += 1
        try:
            for one in outputs:
                yield one
        finally:
            self.open -= 1

    async def encode(self, prompt, pooling_params):
        yield SimpleNamespace(prompt_token_ids=[7] * 5, outputs=object())


class Server:
    """The guard before an application that runs `work` with the engine, in a task of its own as vLLM's streams do."""

    def __init__(self):
        self.engine, self.guard = Engine(), guard.Guard(self._app)
        app = SimpleNamespace(state=SimpleNamespace(engine_client=self.engine))
        asyncio.run(self.guard({"type": "lifespan", "app": app}, None, None))

    async def _app(self, scope, _, send):
        if scope["type"] != "lifespan":
            await send({"type": "http.response.start", "status": scope["status"], "headers": []})
            await asyncio.create_task(scope["work"](self.engine, scope["state"]))
            await send({"type": "http.response.body", "body": b"served"})

    def ask(self, work, path="/v1/completions", key=GATEWAY_KEY, name=b"guest", status=200, mark=""):
        sent = []

        async def send(message):
            sent.append(message)

        headers = [(b"authorization", f"Bearer {key}".encode()), (b"x-spark-key", name)]
        headers.append((b"x-spark-uncounted", mark.encode()))
        scope = {"type": "http", "method": "POST", "path": path, "headers": headers, "work": work, "status": status}
        asyncio.run(self.guard(scope, None, send))
        return sent[-1]["body"]


async def nothing(*_):
    pass


async def stream(engine, _):
    outputs = [output(1, 1), output(2, 1)]
    assert [one async for one in engine.generate("Once", sampling("DELTA"), outputs)] == outputs


async def growing(engine, _):
    outputs = [output(1), output(2), output(4)]
    assert [one async for one in engine.generate(prompt="Once", sampling_params=None, outputs=outputs)] == outputs


async def broken_off(engine, _):
    outputs = engine.generate("Once", sampling("DELTA"), [output(2)] * 50)
    await anext(outputs), await anext(outputs), await outputs.aclose()
    assert engine.open == 0


async def broken_off_while_it_reads(engine, _):
    assert not [one async for one in engine.generate({"prompt_token_ids": [7] * 900}, sampling("DELTA"), [])]


async def two_embeddings(engine, _):
    assert len([one for _ in range(2) async for one in engine.encode({"prompt_token_ids": [7] * 5}, None)]) == 2


async def beam_search(engine, state):
    await stream(engine, state)
    await stream(engine, state)
    state["request_metadata"] = SimpleNamespace(final_usage_info=SimpleNamespace(prompt_tokens=3, completion_tokens=2))


@pytest.mark.parametrize(
    ("path", "work", "tokens"),
    [
        ("/v1/chat/completions", stream, (3, 5)),
        ("/v1/decisions", growing, (3, 4)),
        ("/a/later/route", growing, (3, 4)),
        ("/v1/messages", broken_off, (3, 4)),
        ("/v1/responses", broken_off_while_it_reads, (900, 0)),
        ("/v1/embeddings", two_embeddings, (10, 0)),
        ("/v1/completions", beam_search, (3, 2)),
    ],
)
def test_all_that_the_engine_does_is_counted(layout, path, work, tokens):
    assert Server().ask(work, path) == b"served"
    assert wait_for(lambda: activity.read_usage(layout), "the counts", 10, 0.01) == {"guest": Usage(1, *tokens)}


def test_only_a_models_work_for_the_gateway_counts(layout):
    server = Server()
    assert server.ask(stream, key="main") == b"served"
    assert b"wrong" in server.ask(stream, key="other")
    server.ask(nothing, "/tokenize")
    server.ask(stream, status=400)
    server.ask(stream, mark=activity.uncounted_mark("token"))
    server.ask(stream, name=b"last", mark=activity.uncounted_mark("a guess"))
    assert wait_for(lambda: activity.read_usage(layout), "the counts", 10, 0.01) == {"last": Usage(1, 3, 5)}


def test_counts_add_up_over_writers_and_deployments_and_past_a_damaged_record(layout):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: activity.add_usage(layout, name, {"guest": Usage(1, 2, 3)}), ["a", "b"] * 10))
    (layout.logs / "usage/c.json").write_text("{")
    assert activity.read_usage(layout) == {"guest": Usage(20, 40, 60)}


@pytest.mark.parametrize("vllm_knows", [True, False])
def test_a_dead_engine_ends_the_listening_although_a_worker_holds_the_socket(layout, monkeypatch, vllm_knows):
    if not vllm_knows:  # polling that is quick enough for a kill costs 2% of a core
        monkeypatch.setattr(guard, "_POLL_S", 60)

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
    server, key = Server(), metrics_key("token")
    assert server.ask(nothing, "/metrics", key=key) == b"served"
    for path in ("/v1/completions", "/metrics/../v1/completions"):
        assert b"wrong" in server.ask(nothing, path, key=key)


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
