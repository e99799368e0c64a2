import hashlib
import json
import socket
import ssl
import subprocess
import time
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import backend_key
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Phase
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates
from lab import wait_for

CHAT, LIMIT, GUEST = "/v1/chat/completions", 32 << 20, "a,b\"c'%#$"
PAGE = {"Origin": "http://localhost:3000"}
PREFLIGHT = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, x-os"}
CODER = b'{"model":"org/coder"}'


def sized(size):
    return b'{"input":"%s","model":"org/coder"}' % (b"x" * (size - 32))


def chunks(body):
    return (body[start : start + 50_000] for start in range(0, len(body), 50_000))


def logged(site, mark):
    return wait_for(lambda: [line for line in site.log.read_text().splitlines() if mark in line], "the log", 10, 0.01)


@pytest.mark.parametrize(
    ("path", "body", "by"),
    [
        (CHAT, {"messages": [{"model": "org/embed"}], "x": {"model": "org/embed"}, "model": "org/coder"}, "coder"),
        (CHAT, {"model": 'it\'s 100% "é" #1'}, "coder"),
        (CHAT, json.dumps({"model": 'it\'s 100% "é" #1'}).encode(), "coder"),
        (CHAT, rb'{"model":"org\/coder"}', "coder"),
        (CHAT, b'\xef\xbb\xbf{\r\n"model": "org/coder"}', "coder"),
        (CHAT, b'{"tools":%s,"model":"org/coder"}' % (b"[" * 99 + b"]" * 99), "coder"),
        (CHAT, {"model": "my-lora"}, "coder"),
        (CHAT, {"x": {"model": "org/coder"}}, "default"),
        (CHAT, {"model": None}, "default"),
        (CHAT, b"{not json", "default"),
        ("/v1/embeddings", {"input": "x"}, "embed"),
        ("/version", None, "default"),
        ("/metrics?model=org%2Fembed", None, "embed"),
    ],
)
def test_a_request_reaches_its_model(site, path, body, by):
    got = site.ask(path, body).json
    assert (got["by"], got["path"]) == (by, path)


def test_a_plain_request_is_logged_without_its_secrets(site):
    site.ask("/tokenize?q=in-query", {"prompt": "in-prompt", "model": "org/coder"}, key=GUEST)
    (line,) = logged(site, "/tokenize")
    assert "key=guest POST /tokenize 200 server=coder " in line
    assert not any(secret in site.log.read_text() for secret in ("in-query", "in-prompt", GUEST, backend_key("token")))


@pytest.mark.parametrize("size", [2_000_000, LIMIT])
@pytest.mark.parametrize("framed", [bytes, chunks])
def test_a_large_body_with_its_model_last_arrives_whole(site, size, framed):
    got = site.ask(CHAT, framed(body := sized(size))).json
    assert (len(body), got["by"], got["sum"]) == (size, "coder", hashlib.sha256(body).hexdigest())


def test_a_form_with_its_model_last(site):
    part = b'--b\r\nContent-Disposition: form-data; name="%s\r\n\r\n%s\r\n'
    sound = b'name="model"\r\n\r\norg/embed\r\n' + b"\0\xff\r\n-" * 5_000_000
    body = part % (b'file"; filename="model"', sound) + part % (b'model"', b"org/coder") + b"--b--\r\n"
    got = site.ask("/v1/audio/transcriptions", body, headers={"Content-Type": "multipart/form-data; boundary=b"}).json
    assert (got["by"], got["sum"]) == ("coder", hashlib.sha256(body).hexdigest())


def test_a_body_that_is_too_large(site):
    announced = site.ask(CHAT, b"", headers={"Content-Length": str(LIMIT + 1), **PAGE})
    assert announced.headers["Access-Control-Allow-Origin"] == PAGE["Origin"]
    for answer in (announced, site.ask(CHAT, chunks(sized(LIMIT + 1))), site.ask(CHAT, chunks(sized(LIMIT + 2**21)))):
        assert (answer.status, answer.json["error"]["message"]) == (413, "The request is larger than 32 MiB.")


def test_a_client_that_expects_100_continue(site):
    connection = site.send(CHAT, b"", headers={"Content-Length": str(len(CODER)), "Expect": "100-continue"})
    assert connection.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"
    connection.send(CODER)
    assert json.load(connection.getresponse())["by"] == "coder"


def test_a_replica_that_finishes_its_last_requests_is_not_said_to_be_serving(empty):
    one = empty.add("one", ["m"])
    empty.start()
    one.state = replace(one.state, is_ready=False)
    assert empty.wait_for_status(503, CHAT, {"model": "m"})["error"]["phase"] == "down"


@pytest.mark.parametrize("given", [{"Authorization": f"bEARER  {GUEST}"}, {"X-Api-Key": GUEST}])
def test_the_back_end_gets_its_own_key_and_the_name_of_the_clients(site, given):
    got = site.ask(CHAT, CODER, key="", headers={**given, "X-Spark-Key": "default"}).json["headers"]
    assert (got["authorization"], got["x-spark-key"]) == (f"Bearer {backend_key('token')}", "guest")
    assert "x-api-key" not in got


def test_a_missing_key_and_a_wrong_one(site):
    for path in ("/v1/models", "/metrics", "/health/../v1/models", "/health_generate"):
        answer = site.ask(path, key="", headers={"X-Spark-Keyless": "1"})
        assert (answer.status, answer.json["error"]["message"][:16]) == (401, "Send the API key")
    assert site.ask("/health", {"model": "x"}, key="").status == 401
    assert site.ask("/health", sized(2000), key="", method="GET").status == 401
    answer = site.ask("/v1/models", key="main-ke", headers=PAGE)
    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (401, PAGE["Origin"])
    assert "wrong" in answer.json["error"]["message"]


def test_what_needs_no_key_confirms_no_name(site):
    for model in ("org/coder", "org/slow", "nothing"):
        assert site.ask(f"/health?model={model}", key="").json["by"] == "default"
        assert site.ask("/health", {"model": model}, key="", method="GET").status == 401
    other = site.ask("/v1/models?model=x", key="", method="OPTIONS", headers={"Origin": "http://other", **PREFLIGHT})
    assert (other.json["by"], other.headers["Access-Control-Allow-Origin"]) == ("default", None)
    assert "authorization" not in other.json["headers"]


def test_an_allowed_page(site):
    answer = site.ask(CHAT, key="", method="OPTIONS", headers={**PAGE, **PREFLIGHT})
    allowed = [answer.headers[f"Access-Control-Allow-{what}"] for what in ("Origin", "Headers", "Private-Network")]
    assert (answer.status, allowed) == (204, [PAGE["Origin"], "authorization, x-os", "true"])
    for model in ("chat", "nothing"):
        assert site.ask(CHAT, {"model": model}, headers=PAGE).headers["Access-Control-Allow-Origin"] == PAGE["Origin"]


def test_the_list_and_models_that_are_unknown_or_loading(site):
    cards = site.ask("/v1/models").json["data"]
    names = [card["id"] for card in cards]
    assert names[:3] + names[4:] == ["org/chat", "chat", "org/coder", "my-lora", "org/embed", "org/speech", "org/slow"]
    assert (cards[0]["root"], cards[-1]["max_model_len"]) == ("own", 512)
    unknown, loading = site.ask(CHAT, {"model": "gpt-4"}), site.ask(CHAT, {"model": "org/slow"})
    assert (unknown.status, ", ".join(names) in unknown.json["error"]["message"]) == (404, True)
    assert (loading.status, loading.headers["Retry-After"], loading.json["error"]["phase"]) == (503, "10", "loading")


def test_a_back_end_that_dies_gives_an_error_of_the_same_shape(site):
    answer = site.ask("/die", CODER, headers=PAGE)
    assert (answer.status, answer.json["error"]["code"]) == (502, 502)
    assert answer.headers["Access-Control-Allow-Origin"] == PAGE["Origin"]


@pytest.mark.parametrize("path", ["/hold", "/stream"])
def test_a_client_that_hangs_up_stops_the_work(site, path):
    model = site.models["coder"]
    model.holding.clear()
    model.hung_up.clear()
    connection = site.send(path, CODER)
    assert model.holding.wait(10)
    if path == "/stream":
        with connection.getresponse() as answer:
            assert answer.readline() == b"first\n"
    connection.close()
    assert model.hung_up.wait(10)


@pytest.mark.parametrize(("query", "by"), [("?model=org/coder", "coder"), ("?model=my-lora", "coder"), ("", "speech")])
def test_a_websocket(site, query, by):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "a" * 22 + "=="}
    with site.send(f"/v1/realtime{query}", headers=upgrade).sock as peer, peer.makefile("rb") as stream:
        head = list(iter(stream.readline, b"\r\n"))
        peer.sendall(b"hello\n")
        assert (head[0][9:12], stream.readline()) == (b"101", b"HELLO\n")
    assert f"by: {by}\r\n".encode() in map(bytes.lower, head)


@pytest.mark.parametrize("protocol", ["h2c", "websocket"])
def test_a_body_outlasts_an_offer_of_another_protocol(site, protocol):
    """Java's client offers h2c with every request."""
    offer = {"Connection": "Upgrade", "Upgrade": protocol, "Sec-WebSocket-Key": "a" * 22 + "=="}
    got = site.ask(CHAT, CODER, headers=offer).json
    assert (got["by"], got["sum"]) == ("coder", hashlib.sha256(CODER).hexdigest())


def test_a_stored_response_is_asked_of_the_replica_that_has_it(empty):
    empty.add("first", ["other"])
    empty.add("one", ["m"])
    empty.add("two", ["m"]).responses.add("resp_2")
    empty.start().ask("/v1/models")
    asked = [("/v1/responses/resp_2", None), ("/v1/responses/resp_2/cancel", b"")]
    asked += [("/v1/responses", {"previous_response_id": "resp_2", **more}) for more in ({}, {"model": "m"})]
    assert {empty.ask(*request).json["by"] for request in asked * 3} == {"two"}
    assert empty.ask("/v1/responses/resp_3").status == 404


def test_a_new_release_of_the_router_cuts_no_stream_and_the_old_one_ends_after_it(empty):
    model = empty.add("default", ["m"])
    stream = empty.start().send("/stream", {"model": "m"}).getresponse()
    assert stream.readline() == b"first\n"
    empty.reload({"default": "main-key"}, release="second")
    old, new = empty.routers.values()
    with pytest.raises(subprocess.TimeoutExpired):
        old.wait(17)
    model.release.set()
    assert (stream.read(), old.wait(30), new.poll()) == (b"last\n", 0, None)
    assert empty.ask(CHAT, {"model": "m"}).status == 200


@pytest.mark.parametrize(
    ("path", "field"), [(CHAT, "messages"), ("/v1/messages", "messages"), ("/v1/responses", "input")]
)
def test_a_long_conversation_keeps_its_replica_while_that_lives(empty, path, field):
    def turn(agent, number):
        said = [{"role": "system", "content": "s" * 20_000}, "odd", {"role": "user", "content": f"{agent} \0 é"}]
        return empty.ask(path, {"model": "m", field: said + [{"role": "user", "content": "more"}] * number}).json["by"]

    models = {name: empty.add(name, ["m"]) for name in ("one", "two")}
    empty.start().ask("/v1/models")
    homes = {agent: turn(agent, 0) for agent in "ab"}
    assert set(homes.values()) == set(models)
    assert [turn(agent, number) for number, agent in enumerate("bbaab", 1)] == [homes[agent] for agent in "bbaab"]
    for odd in ("x" * 20_000, {"role": ["x" * 20_000]}):
        assert empty.ask(path, {"model": "m", field: odd}).status == 200
    models[homes["a"]].kill()
    assert turn("a", 9) == homes["b"]


def test_replicas_share_the_work_and_a_killed_one_fails_no_request(empty):
    one, two = empty.add("one", ["m"]), empty.add("two", ["m"])
    empty.start()
    assert {empty.ask(CHAT, {"model": "m"}).json["by"] for _ in range(6)} == {"one", "two"}
    one.kill()
    assert {empty.ask(CHAT, body).json["by"] for body in [{"model": "m"}, {}] * 2} == {"two"}
    two.close()
    answer = empty.ask(CHAT, {"model": "m"})
    assert (answer.status, answer.json["error"]["code"], answer.headers["Retry-After"]) == (503, 503, "10")
    one.supervisor.close()
    assert empty.ask(CHAT, {"model": "m"}).json["error"]["phase"] == "down"


def test_routes_follow_the_set_up_that_runs(empty):
    model = empty.add("default", ["old"])
    empty.start(backends=[replace(model.backend, names=["new"])], open_metrics=True)
    assert empty.ask(CHAT, {"model": "old"}).json["by"] == "default"
    assert empty.ask(CHAT, {"model": "new"}).status == 404
    assert empty.ask("/metrics", key="").status == 200
    model.state = replace(model.state, phase=Phase.PROVING, is_ready=False)
    error = empty.wait_for_status(503, "/health", key="")["error"]
    assert error["message"] == "The model is not ready. Its phase is: proving."


def test_a_reload_revokes_a_key_and_breaks_no_stream(empty):
    model = empty.add("default", ["m"])
    stream = empty.start().send("/stream", {"model": "m"}).getresponse()
    assert (stream.readline(), empty.ask(key=GUEST).status) == (b"first\n", 200)
    assert empty.ask(headers=PAGE).headers["Access-Control-Allow-Origin"] == "*"  # with no list, vLLM decides
    empty.reload({"default": "main-key"})
    assert (empty.ask(key=GUEST).status, empty.ask().status) == (401, 200)
    empty.reload({}, require_key=False, allowed_origins=["*"])
    answer = empty.ask(key="", headers={"Origin": "http://any"})
    assert answer.json["headers"]["x-spark-key"] == "anonymous"
    assert answer.headers["Access-Control-Allow-Origin"] == "http://any"
    model.release.set()
    assert stream.read() == b"last\n"


def test_a_client_with_a_key_may_pause_for_longer_than_a_stranger(empty):
    """The sizes end in the client's buffer, in the gateway's socket and in the gateway itself."""
    empty.add("default", ["m"])
    authority = certificates.new_authority()
    empty.start(certificates.issue(authority, ["127.0.0.1"]))
    empty.tls = ssl.create_default_context(cadata=certificates.public_part(authority))
    sizes = (1000, 300_000, 1_000_000, 3_000_000, 4_500_000, 40_000_000)
    readers = [empty.send(f"/bytes/{size}", headers={"Connection": kept}) for kept in ("close", "x") for size in sizes]
    writer, idle = empty.send(CHAT, b"{", headers={"Content-Length": "2"}), empty.send(CHAT, {})
    idle.getresponse().read()
    time.sleep(12)
    writer.send(b"}")
    idle.request("GET", "/health")
    assert (writer.getresponse().status, idle.getresponse().status) == (200, 200)
    assert [len(reader.getresponse().read()) for reader in readers] == [*sizes, *sizes]


def test_tls(empty):
    empty.add("default", ["m"])
    authority = certificates.new_authority()
    empty.start(certificates.issue(authority, ["127.0.0.1"]))
    empty.tls = ssl.create_default_context(cadata=certificates.public_part(authority))
    empty.tls.verify_flags |= ssl.VERIFY_X509_STRICT
    empty.tls.set_alpn_protocols(["h2", "http/1.1"])
    connection = empty.send(CHAT, {"model": "m"})
    assert connection.sock.selected_alpn_protocol() == "http/1.1"
    assert json.load(connection.getresponse())["by"] == "default"
